/* An op: one piece of work on a stream, as the reducers see it. */
#ifndef GUARD_OP_H
#define GUARD_OP_H

#include "common/base/heap.h"
#include "common/model/dtype.h"
#include "common/model/scope.h"
#include "common/model/site.h"
#include "common/model/view.h"

enum certainty {
    CERTAINTY_EXACT, /* these very bytes */
    CERTAINTY_NAMED, /* a tensor that its operator uses whole, though this launch may use a part */
    CERTAINTY_SCRATCH,  /* these bytes, should the library use the workspace that it was given */
    CERTAINTY_INFERRED, /* a pointer parameter, with some evidence of its extent */
    CERTAINTY_WINDOWED, /* a tensor that its operator names, and reads all or most of */
    CERTAINTY_INDEXED,  /* some elements of a tensor that its operator names */
    CERTAINTY_LOCATED,  /* somewhere in the view, which runs from a pointer to its buffer's end */
    CERTAINTY_UNKNOWN,  /* a word in the parameters that looks like a pointer into the view */
};

enum direction {
    READS = 1,
    WRITES = 2,
    UPDATES = READS | WRITES
};

/* Which elements of an op's outputs depend on which of an operand's. */
enum flow {
    FLOW_UNKNOWN,
    FLOW_IN_ORDER, /* element by element, in the order of memory */
    FLOW_APART,    /* element by element, in some other order */
    FLOW_SUMMED,   /* the elements along one axis are combined, as by a product or a reduction */
};

struct buffer;

struct access {
    enum dtype dtype;
    enum direction direction;
    enum certainty certainty;
    uint32_t group;     /* accesses of two groups never mix, as in a foreach op; 0 mixes with all */
    bool may_only_read; /* a pointer that is not const, in code that does not use const */
    bool is_padded_with_inf; /* +inf in it is no value to follow */
    bool is_probed;          /* it was scanned just before the op */
    bool is_scanned;         /* set once the op is issued: its output gets a result */
    /* In a graph. The buffer is as it was at capture, and may be read only during the replay. */
    bool is_first_use;
    bool is_out_of_reach; /* of the graph's scan nodes */
    enum flow flow;
    const struct buffer *captured_in;
    struct view view; /* from its axes on, the rest is seldom read */
    struct axis summed;
};

static inline bool access_is_inferred(const struct access *access)
{
    return access->certainty >= CERTAINTY_INFERRED;
}

static inline bool access_is_whole(const struct access *access)
{
    return access->certainty <= CERTAINTY_NAMED;
}

static inline bool access_is_somewhere(const struct access *access)
{
    return access->certainty == CERTAINTY_INDEXED || access->certainty == CERTAINTY_LOCATED;
}

/* An op that may write only part of a view is judged by comparing scans from before and after. */
static inline bool access_is_partial_write(const struct access *access)
{
    return access->direction == UPDATES && access->certainty != CERTAINTY_EXACT;
}

/* Whether the buffer is known to be used in that way, if not in which part. */
static inline bool certainty_is_proof(enum certainty certainty)
{
    return certainty <= CERTAINTY_NAMED || certainty == CERTAINTY_WINDOWED ||
           certainty == CERTAINTY_INDEXED;
}

/* What a kernel has been seen to do with tensors that held nothing. It only ever rises. */
enum outputs {
    OUTPUTS_UNKNOWN,
    OUTPUTS_FILLED,
    OUTPUTS_MAY_BE_PARTIAL,
};

/* What an op can do to values. */
enum effect {
    EFFECT_COMPUTE,
    EFFECT_SOFTMAX, /* computes, and expects -inf in its input */
    EFFECT_CONVERT, /* copies into another float type, which may overflow */
    EFFECT_COPY,    /* copies or gathers: every element that it writes, it has read */
    EFFECT_FILL,    /* writes one constant to every element */
    EFFECT_MOVE,    /* copies or selects, and may fill in constants */
    EFFECT_UPLOAD,  /* brings bytes from the host */
    EFFECT_RECEIVE, /* brings bytes from other ranks */
    EFFECT_REDUCE,  /* combines bytes with those of other ranks */
};

/* A place where a bad value may do harm. */
enum sink {
    SINK_NONE,
    SINK_HOST,
    SINK_COLLECTIVE,
    SINK_LOSS,
    SINK_WEIGHTS,
    SINK_KEPT_WEIGHTS, /* parameters that the job saves or is done with */
    SINK_OPTIMIZER_STATE,
    SINK_LOSS_SCALER,
    SINK_GRADIENT_NORM, /* it is only read: a bad one is judged by what the job does with it */
    SINK_GRADIENTS,     /* or their norm; as a mark, those that are about to be applied */
    SINK_CHECK,         /* the job asked for the buffer to be checked */
    /* No op is issued with one of these. They follow from what it turns out to have done. */
    SINK_BUFFERS,  /* of a module */
    SINK_DECISION, /* elements were chosen by it, as by argmax */
    SINK_INTEGERS, /* it was cast to them */
    SINK_TEST,     /* only booleans or integers were made of it, as by isnan */
    SINK_DIVISOR,  /* an overflow has turned what it divided into zeros */
    SINK_OUTPUT,   /* it was merely written */
};

/* Of those that were marked, and of the norms that ranks have summed. */
enum gradient_state {
    GRADIENTS_UNSUSPECTED,
    GRADIENTS_SILENCED, /* bad, but only from origins that the user has silenced */
    GRADIENTS_BAD
};

/* The group of a loss that is marked. */
enum root {
    ROOT_AS_COMPUTED,
    ROOT_OF_TRAINING,     /* a backward pass starts from it, so any loss scaler has scaled it */
    ROOT_AFTER_OPTIMIZER, /* the same, for the first since an optimizer's step */
    ROOT_OF_DERIVATIVE,   /* its gradients go to the job and not to the weights, as for a penalty */
};

/* What watch mode looks at ahead of an op, whether or not that is in its sample. */
enum look {
    LOOK_NONE,
    LOOK_AT_CROSSING,  /* its inputs that come from another block of the model */
    LOOK_AT_GRADIENTS, /* which it may be about to clip */
};

/* What is known of the number from the host that an op fills or multiplies with. */
enum constant {
    CONSTANT_UNKNOWN,
    CONSTANT_FINITE,
    CONSTANT_INFINITE
};

struct race;
struct stream;

struct op {
    const char *name;   /* lives as long as the process */
    const char *symbol; /* of a kernel */
    const struct site *site;
    struct scope scope;
    uint32_t step;  /* from 1; 0 when the job's steps are not known */
    uint64_t index; /* in the order of issue */
    struct stream *stream;
    enum effect effect;
    enum sink reads_into; /* where its inputs go */
    enum look look;
    enum constant constant;
    bool is_copy;
    bool runs_kernels;      /* unlike a copy, a memset or a mark */
    bool overlaps_previous; /* it may start before the kernel ahead of it has ended */
    bool blocks_host;       /* it is over when its call returns */
    bool has_unseen_inputs;
    bool may_write_anywhere;
    bool may_follow_pointers; /* that lie in memory, to buffers that it was not given */
    bool is_unsampled;        /* watch mode leaves its values alone */
    bool may_scan_before;
    bool may_scan_after;
    const _Atomic enum outputs *outputs; /* of its kernel, which may be learnt after the launch */
    const struct race *race;             /* that it is in, once its order has been checked */
    struct access *accesses;
    size_t access_count;
    size_t access_capacity;
};

enum stream_kind {
    STREAM_LEGACY,
    STREAM_PER_THREAD,
    STREAM_BLOCKING,
    STREAM_NON_BLOCKING
};

/* What a finding remembers of a stream, which may be gone by then. */
struct stream_label {
    enum stream_kind kind;
    uint32_t number; /* in the order of first use */
    int device;
    uint32_t branch; /* of a graph that is replayed on the stream; 0 for the stream itself */
};

/* What a finding remembers of an op. */
struct op_label {
    const char *name;
    const struct site *site;
    struct scope scope;
    struct stream_label stream;
    uint32_t step;
};

/* Empties an op for reuse, keeping its storage. */
void op_reset(struct op *op);

/* Adds an access for the caller to fill in. Its view must not be empty. */
static inline struct access *op_next_access(struct op *op)
{
    op->accesses =
        heap_make_room(op->accesses, op->access_count, &op->access_capacity, sizeof(struct access));
    return &op->accesses[op->access_count++];
}

/* Adds an access unless its view is empty. */
static inline void op_add(struct op *op, struct access access)
{
    if (access.view.run != 0) {
        *op_next_access(op) = access;
    }
}

void op_add_exact(struct op *op, struct view view, enum dtype dtype, enum direction direction);

#endif
