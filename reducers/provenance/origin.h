/* The birth of a NaN or an inf. Everything that follows from it is one finding. */
#ifndef GUARD_ORIGIN_H
#define GUARD_ORIGIN_H

#include "common/model/collective_call.h"
#include "reducers/provenance/circumstances.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/provenance/value_path.h"
#include "reducers/provenance/version.h"

struct origin {
    uint32_t references;
    uint64_t serial;
    struct producer producer;
    uint64_t node;             /* of the version that it was found in */
    struct round_name arrival; /* if it came from another rank */
    enum badness badness;
    enum dtype dtype;
    uint64_t element_count;
    struct shape shape;
    const struct site *buffer_site;
    struct scan_result result;
    struct frames frames;
    const struct race *race;
    const char *rival; /* the last kernel that may have made such a value anew in its place */
    double input_abs_max;
    bool is_masked_softmax;
    bool is_scaled_number; /* an fp16 overflow in arithmetic on single numbers, outside modules */
    bool is_exact_inf;     /* from a division or a logarithm, and so most likely of zero */
    bool is_probability;
    bool is_merged;       /* it has flowed into another, which stands for both */
    bool is_familiar;     /* watch mode has met its like at this place before */
    bool has_crossed_gap; /* it was followed through ops that watch mode did not scan */
    bool has_left_block;  /* watch mode saw it in what a block of the model computed */
    bool knows_if_silenced;
    bool is_silenced;
    bool was_replaced;
    enum excuse excuse; /* the last that applied */
    bool is_reported;
    bool is_error;
    bool became_nan;
    struct op_label nan_producer;
    struct circumstances circumstances;
};

/* The value's scan must have landed. The caller holds the one reference. */
struct origin *origin_create(struct version *version, enum badness badness);
struct origin *origin_hold(struct origin *origin);
void origin_release(struct origin *origin);

/* The same for origins at one place in the job. */
uint64_t origin_key(const struct origin *origin);

/* As a finding has it. */
const char *origin_kind(const struct origin *origin);
bool origin_is_overflow(const struct origin *origin);
bool origin_is_negative_inf(const struct origin *origin);

/* Whether the value was put there on purpose, as masks are. */
bool origin_is_deliberate(const struct origin *origin);

/* Neither that, nor garbage, nor a -inf that watch mode cannot tell from a mask. */
bool origin_is_accident(const struct origin *origin);

/* Whether it is taken to be still there after an op that computed and was not scanned. */
bool origin_crosses_gap(struct origin *origin);

/* Whether the user has asked not to hear of it. */
bool origin_is_silenced(struct origin *origin);

/* Of two origins that meet in one op, the one that explains more. Either may be NULL. */
struct origin *origin_to_blame(struct origin *a, struct origin *b);

#endif
