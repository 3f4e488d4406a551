/* The versions that ops write, and the ops that tie them to each other. */
#ifndef GUARD_VERSION_H
#define GUARD_VERSION_H

#include "common/results/evidence.h"
#include "reducers/scan/job.h"

/* Who answers for a version. */
struct producer {
    struct op_label label;
    enum cause cause;
    uint64_t index;
    bool follows_fp16_gradients; /* of its own step; known only of what was not scanned */
};

struct origin;
struct value_path;

/* The contents that one op left in one view. What every op reads of it comes first. */
struct version {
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
    bool is_module_buffer;
    bool was_replaced; /* an op has made finite numbers of its bad ones */
    /* With a result, where its bad elements came from. Without, where any would have come from. */
    struct origin *origins[BADNESS_COUNT];
    const struct race *race; /* one that it may have been spoilt by */
    uint64_t node;           /* in watch mode's dataflow, or 0 */
    struct view view;
    uint64_t last_waiter; /* the ticket of the last op that waits for it */
    struct value_path *paths[BADNESS_COUNT];
    struct shape shape;
    const struct site *buffer_site;
    struct scan_map *map; /* or NULL */
    struct scan_result result;
    struct producer producer;
};

struct input {
    struct version *version;
    struct range range; /* the part of it that was read */
    bool is_exact;
    bool is_remote; /* ops that were not scanned lie between it and this one */
    bool is_sized;  /* the extent of the read is exact, or there is evidence for it */
    size_t operand; /* the same for the versions that make up one access */
    uint64_t operand_bytes;
    uint64_t serial; /* in the order of writing, which a copy's producer does not give */
    uint32_t group;
};

struct output {
    struct version *version;
    struct version *before; /* the same view before an op that may have written only part of it */
    bool is_sized;
    uint32_t group;
};

enum pending_kind {
    PENDING_OP,
    PENDING_PROBE, /* a scan of contents that earlier ops left unmeasured */
    PENDING_ALIAS, /* a copy of a whole measured version, which needs no scan of its own */
};

struct pending_op {
    struct pending_op *next;
    uint64_t ticket; /* its place in the queue */
    enum pending_kind kind;
    struct op_label label;
    uint64_t index;
    enum effect effect;
    enum sink reads_into;
    bool writes_integers; /* or booleans */
    bool last_operand_is_integer;
    enum constant constant;
    const _Atomic enum outputs *kernel_outputs;
    const struct race *race;
    bool is_bookkeeping; /* no op of the job's */
    bool is_unsampled;
    bool is_outlined;    /* it stands for a stretch of a replay */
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
struct version *version_create(const struct access *access, enum dtype dtype);
void version_free(struct version *version);
void version_keep_map(struct version *version, const struct scan_map *map);

static inline struct version *version_hold(struct version *version)
{
    INVARIANT(version == NULL || version->references > 0);
    if (version != NULL) {
        version->references++;
    }
    return version;
}

static inline void version_release(struct version *version)
{
    INVARIANT(version == NULL || version->references > 0);
    if (version != NULL && --version->references == 0) {
        version_free(version);
    }
}

static inline bool version_is_tainted(const struct version *version)
{
    return version->origins[BAD_NAN] != NULL || version->origins[BAD_INF] != NULL;
}

/* Of a version that holds floats. */
uint64_t version_element_count(const struct version *version);
uint64_t version_address_of(const struct version *version, uint64_t index);

bool input_is_read_whole(const struct input *input);

/* Whether scans show that a buffer which the op might have written was left alone. */
bool output_is_unchanged(const struct output *output);

/* A pending op holds the versions that are added to it. */
struct pending_op *pending_op_create(enum pending_kind kind, const struct op *op);
void pending_op_free(struct pending_op *pending);

static inline void pending_op_add_input(struct pending_op *pending, struct input input)
{
    version_hold(input.version);
    pending->inputs = heap_make_room(pending->inputs, pending->input_count,
                                     &pending->input_capacity, sizeof(input));
    pending->inputs[pending->input_count++] = input;
}

static inline void pending_op_add_output(struct pending_op *pending, struct output output)
{
    version_hold(output.version);
    version_hold(output.before);
    pending->outputs = heap_make_room(pending->outputs, pending->output_count,
                                      &pending->output_capacity, sizeof(output));
    pending->outputs[pending->output_count++] = output;
}

/* Whether it does no arithmetic, and so can make no inf or NaN. */
static inline bool pending_op_only_moves(const struct pending_op *pending)
{
    return pending->kind != PENDING_OP || pending->effect == EFFECT_COPY ||
           pending->effect == EFFECT_FILL || pending->effect == EFFECT_MOVE;
}

#endif
