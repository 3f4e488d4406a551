/*
 * The birth of a NaN or an inf. Healthy training is full of both, so an origin is judged by where
 * it leads, and everything that follows from it is one finding.
 */
#ifndef GUARD_ORIGIN_H
#define GUARD_ORIGIN_H

#include "reducers/history.h"
#include "reducers/lineage.h"
#include "reducers/trail.h"

struct origin {
    uint32_t references;
    uint64_t serial;
    struct maker maker;
    enum badness badness;
    enum dtype dtype;
    uint64_t element_count;
    struct shape shape;
    const struct site *buffer_site;
    struct scan_result result;
    struct frames frames;
    const struct race *race;
    double input_abs_max;
    bool is_masked_softmax;
    bool is_scaled_number; /* an fp16 overflow in arithmetic on single numbers, outside modules */
    bool is_merged;        /* it has flowed into another, which stands for both */
    bool is_reported;
    bool is_error;
    bool became_nan;
    struct op_label nan_maker;
};

struct harm {
    enum sink sink; /* SINK_NONE: computing a NaN was the harm */
    enum badness as;
    const struct op_label *op;
    const struct trail *trail;
    uint32_t skipped_steps; /* these two are for a loss scaler */
    double loss_scale;
};

/* What the guard can tell of the job's loss and weights. Later stages replace earlier ones. */
enum insight {
    INSIGHT_NONE,      /* a plain CUDA program: nothing will ever say */
    INSIGHT_FRAMEWORK, /* PyTorch, but the companion is not running */
    INSIGHT_COMPANION, /* a loss would be seen, and there has been none so far */
    INSIGHT_TRAINING,
};

void origins_gain_insight(enum insight insight);

/* The value's scan must have landed. The caller holds the one reference. */
struct origin *origin_create(const struct value *value, enum badness badness);
struct origin *origin_hold(struct origin *origin);
void origin_release(struct origin *origin);

bool origin_is_overflow(const struct origin *origin);

/* Whether the value was put there on purpose, as masks are. */
bool origin_is_deliberate(const struct origin *origin);

/* Of two origins that meet in one op, the one that explains more. Either may be NULL. */
struct origin *origin_to_blame(struct origin *a, struct origin *b);

/* An op has computed a NaN that goes back to this origin. */
void origin_computes_nan(struct origin *origin, const struct op_label *op,
                         const struct trail *trail);
void origin_reaches(struct origin *origin, struct harm harm);

/* The origin is NULL if none was seen. */
void origin_stalls_scaler(struct origin *origin, struct harm harm);

/* A step is clean unless it was skipped, or its loss or weights were bad. */
void origins_spoil_step(uint32_t step);

/* 0 if there was none. */
uint32_t last_clean_step_before(uint32_t step);

#endif
