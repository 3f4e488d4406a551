/* The words for each topic. The names of the streams are there already. */
#ifndef GUARD_TOPICS_H
#define GUARD_TOPICS_H

#include "common/results/finding.h"

struct words {
    struct finding *finding;
    const struct evidence *evidence;
    struct text message;
    struct text buffer; /* left empty, it gets the buffer's description */
    struct text advice;
};

void word_race(struct words *words);
void word_host_race(struct words *words);

void word_bad_value(struct words *words);
void word_failed_check(struct words *words);
void word_unexplained_stall(struct words *words);
void word_harmless(struct words *words);
void word_headroom(struct words *words);
void word_underflow(struct words *words);
void word_spike(struct words *words);
void word_unwritten(struct words *words);
void word_mixed_garbage(struct words *words);

void word_freed_graph_buffer(struct words *words);
void word_no_gradient(struct words *words);
void word_overwritten_gradient(struct words *words);

void word_device_fault(struct words *words);

#endif
