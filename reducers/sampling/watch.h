/* Watch mode: which ops are scanned, and the signs of trouble after which all of them are. */
#ifndef GUARD_WATCH_H
#define GUARD_WATCH_H

#include "common/model/op.h"
#include "common/model/step_window.h"

enum {
    WATCH_SAMPLE_OPS = 32,       /* in a row, so that an origin among them has inputs and frames */
    WATCH_OPS_PER_CROSSING = 20, /* on average, however small a model's blocks are */
    WATCH_STEPS_PER_WEIGHTS = 4,
    WATCH_ALERT_STEPS = 3,
    WATCH_ALERT_OPS_WITHOUT_STEPS = 20000,
    WATCH_ALERT_OPS_AT_MOST = 1000000, /* an evaluation may go on for ever in one step */
};

enum sign {
    SIGN_NAN,
    SIGN_INF,
    SIGN_NEAR_THE_LIMIT,
    SIGN_RACE
};

/* Until this is called, every op is scanned. */
void watch_begin(uint32_t sampled_percent);
bool watch_is_on(void);

/* Every op of these steps is scanned, as in an alert. From any thread. */
void watch_turn_up(struct step_span span);

/* From any thread, with no lock. */
bool watch_wants_scans(uint64_t index, uint32_t step);

/* A replay is never sampled: it gets all the scans that its graph allows, or the usual few. */
bool watch_wants_whole_replay(uint64_t index, uint32_t step);

/* An optimizer's state is twice the weights' size, so it is sampled too, by whole steps. */
bool watch_wants_state(uint64_t index, uint32_t step);

/* Weights that go bad show in the next loss, where a sweep finds which. */
bool watch_wants_weights(uint64_t index, uint32_t step);

/*
 * Once for each op that is not captured, from any thread, with no lock. A block's first ops may
 * only fetch its weights, so a look at a crossing goes on for a few ops, or until it is ended.
 */
enum look watch_choose_look(uint64_t index, const struct scope *scope);
unsigned watch_ops_left_in_look(void);
void watch_end_look(void);

/*
 * With the engine's lock. Healthy training gives the same signs at the same places in every step,
 * so only the first raises the alert. Returns whether this was the first.
 */
bool watch_note_sign(enum sign sign, const struct op_label *op);

/* A step was skipped, its loss or weights were bad, or it was a spike. That always raises the
 * alert. */
void watch_note_harm(void);

#endif
