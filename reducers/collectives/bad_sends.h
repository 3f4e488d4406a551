/*
 * Which origins' NaN and inf this rank has sent to others, and in which rounds. That is no finding
 * here, since it may never do harm here. The report finds it again from where it did.
 */
#ifndef GUARD_BAD_SENDS_H
#define GUARD_BAD_SENDS_H

#include "common/model/collective_call.h"
#include "reducers/provenance/origin.h"

/* Rounds close together that carried bad values from one place in the job. */
struct bad_sends {
    uint64_t number; /* from 1; 0 for a free place */
    struct round_name first;
    uint64_t last_sequence;
    uint32_t last_step;

    uint64_t origin_key;
    uint64_t fault; /* of the race that the origin goes back to, or 0 */
    const char *kind;
    struct op_label born;
    enum badness badness;
    enum dtype dtype; /* these four are of its birth */
    uint64_t nan_count;
    uint64_t inf_count;
    double input_abs_max;      /* 0 if it was not computed */
    struct round_name arrival; /* if this rank only passed it on */
    bool is_silenced;

    bool is_over;
    bool is_announced;
    bool has_news;
};

enum {
    BAD_SENDS_LIMIT = 64
};

/* These need the communicators' lock, and the first the engine's too. */
void bad_sends_note(const struct version *sent, struct round_name round, uint32_t step);

/* Copies those that have news, and returns their number. */
size_t bad_sends_take_news(struct bad_sends news[BAD_SENDS_LIMIT]);
void bad_sends_repeat_news(void);

#endif
