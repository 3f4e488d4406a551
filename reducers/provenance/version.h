/* The versions that ops write, and the ops that tie them to each other. */
#ifndef GUARD_VERSION_H
#define GUARD_VERSION_H

#include "common/results/evidence.h"
#include "reducers/scan/job.h"

/* Who answers for a value. */
struct maker {
    struct op_label label;
    enum cause cause;
    uint64_t index;
    bool follows_fp16_gradients; /* of its own step; known only of what was not scanned */
};

struct origin;
struct trail;

/* The contents that one op left in one view. What every op reads of it comes first. */
struct value {
    uint32_t references;
    enum dtype dtype;
    bool is_weight;   /* a weight, or made of weights alone */
    bool is_written;  /* false for a scan of memory that no op had touched */
    bool is_measured; /* a result is on its way, or here */
    bool is_shared;   /* a peer may write to it at any time, so no result stays true */
    bool is_padded_with_inf;
    bool is_awaiting_scan;
    bool has_result;
    bool is_judged;
    /* With a result, where its bad elements came from. Without, where any would have come from. */
    struct origin *origins[BADNESS_COUNT];
    const struct race *race; /* one that it may have been spoilt by */
    struct view view;
    uint64_t last_waiter; /* the ticket of the last link that waits for it */
    struct trail *trails[BADNESS_COUNT];
    struct shape shape;
    const struct site *buffer_site;
    struct scan_result result;
    struct maker maker;
};

struct input {
    struct value *value;
    struct range range; /* the part of it that was read */
    bool is_exact;
    bool is_sized;  /* the extent of the read is exact, or there is evidence for it */
    size_t operand; /* the same for the values that make up one access */
    uint64_t operand_bytes;
    uint32_t group;
};

struct output {
    struct value *value;
    struct value *before; /* the same view before an op that may have written only part of it */
    bool is_sized;
    uint32_t group;
};

enum link_kind {
    LINK_OP,
    LINK_PROBE, /* a scan of contents that earlier ops left unmeasured */
    LINK_ALIAS, /* a copy of a whole measured value, which needs no scan of its own */
};

struct link {
    struct link *next;
    uint64_t ticket; /* its place in the queue */
    enum link_kind kind;
    struct op_label label;
    uint64_t index;
    enum effect effect;
    enum sink reads_into;
    bool writes_loss;
    bool fills_with_finite;
    const _Atomic enum outputs *kernel_outputs;
    const struct race *race;
    bool is_bookkeeping; /* no op of the job's */
    bool is_unsampled;
    bool follows_sample; /* the op before it was not unsampled */
    bool has_unseen_inputs;
    bool has_unwritten_inputs;
    bool has_distrusted_inputs; /* unseen work may have written them since */
    struct input *inputs;
    size_t input_count;
    size_t input_capacity;
    struct output *outputs;
    size_t output_count;
    size_t output_capacity;
};

/* For the access's view, in the shape of its tensor. The caller holds the one reference. */
struct value *value_create(const struct access *access, enum dtype dtype);
void value_free(struct value *value);

static inline struct value *value_hold(struct value *value)
{
    if (value != NULL) {
        value->references++;
    }
    return value;
}

static inline void value_release(struct value *value)
{
    if (value != NULL && --value->references == 0) {
        value_free(value);
    }
}

static inline bool value_is_tainted(const struct value *value)
{
    return value->origins[BAD_NAN] != NULL || value->origins[BAD_INF] != NULL;
}

/* Of a value that holds floats. */
uint64_t value_element_count(const struct value *value);
uint64_t value_address_of(const struct value *value, uint64_t index);

/* Whether scans show that a buffer which the op might have written was left alone. */
bool output_is_unchanged(const struct output *output);

/* A link holds the values that are added to it. */
struct link *link_create(enum link_kind kind, const struct op *op);
void link_free(struct link *link);

static inline void link_add_input(struct link *link, struct input input)
{
    value_hold(input.value);
    link->inputs =
        heap_make_room(link->inputs, link->input_count, &link->input_capacity, sizeof(input));
    link->inputs[link->input_count++] = input;
}

static inline void link_add_output(struct link *link, struct output output)
{
    value_hold(output.value);
    value_hold(output.before);
    link->outputs =
        heap_make_room(link->outputs, link->output_count, &link->output_capacity, sizeof(output));
    link->outputs[link->output_count++] = output;
}

/* Whether it does no arithmetic, and so can make no inf or NaN. */
static inline bool link_only_moves(const struct link *link)
{
    return link->kind != LINK_OP || link->effect == EFFECT_COPY || link->effect == EFFECT_FILL ||
           link->effect == EFFECT_MOVE;
}

#endif
