/*
 * The model: what a wrapper tells the engine, and the words that all the code uses.
 *
 *   event        one of the structs below. CUDA's own is always a "CUDA event"
 *   op           work on a stream: a name, a call site and accesses. Those are its footprint
 *   access       a view (strided bytes) with a type, a direction and a certainty
 *   mark         an op that makes no call, by which the job points at a buffer
 *   buffer       an allocation of CUDA's, or a block that a caching allocator cut from one
 *   moment       an op's place on its stream's lane. A vector clock has one for each lane
 *   race         two accesses to the same bytes, one a write, that nothing orders
 *   scan         the guard's kernel, which counts the NaN and inf in a view
 *   sweep        watch mode's scan of tensors that earlier ops left unscanned, to place a fault
 *   version      what one op wrote to one view. The shadow map says where each lies now
 *   pending op   one that awaits its scans. Then blame propagates from its inputs to its outputs
 *   origin       the birth of a NaN or an inf. Its path leads to a sink, where it may do harm
 *   round        one collective call, as one rank saw it. The log has this word too
 *   recording    the ops of a capture. A replay issues them again
 *   journal      the events that wait to be judged, in watch mode
 *   finding      evidence from a check, which waits in the ledger for the report to word it
 *
 * Locks are taken in this order:
 *
 *   1. a stream's issue lock, around the job's call, and never waited for without a bound
 *   2. the engine's catch-up lock, around scans on the guard's own stream
 *   3. the engine's lock, or else the report's. No thread holds both
 *   4. one of the journal's, the communicators', the step tally's, the trace queue's and the
 * watched pages'
 *
 * The wrappers' other locks each cover a table, and no event is emitted under one.
 */
#ifndef GUARD_EVENT_H
#define GUARD_EVENT_H

#include "common/model/collective.h"
#include "common/model/shape.h"
#include "common/model/stream.h"
#include "common/results/coverage.h"

struct captured_op;
struct device_fault;
struct launch;
struct sweep;
struct topology;
struct transfer_in_flight;

/* A context or a stream is met, or goes. */
struct lifetime {
    enum {
        CONTEXT_BEGINS,
        CONTEXT_ENDS, /* without a handle, some device is reset */
        STREAM_BEGINS,
        STREAM_ENDS
    } action;
    void *handle;
    uint64_t key; /* which no other context, or no other stream, ever has */
    int device;
    enum stream_kind stream_kind;
    struct context *context; /* of a stream; for a context, the answer */
    struct stream *stream;   /* the answer */
    bool is_new;             /* the answer: no other thread met the context first */
};

/* What watch mode expects of a look at a crossing, from earlier steps. */
struct forecast {
    uint64_t key;    /* of its place; 0 if the op cannot go into the journal anyway */
    uint16_t inputs; /* a bit for each that is to be scanned */
    bool ends_look;
    struct sweep *sweep; /* of those, once it has been launched */
};

/* An op is issued. A mark is told only once, since it makes no call. */
struct work {
    struct op *op;
    const struct launch *launch;  /* if the engine is to find the op's accesses */
    struct captured_op *captured; /* if it goes into a graph, and is checked in each replay */
    enum counter counter;
    enum ordering blocks_host; /* how surely it is over when its call returns */
    /* CUDA events that a launch records itself, as its kernel starts and as that ends. */
    uint64_t event_ahead;
    uint64_t event_behind;
    bool is_programmatic;     /* it may start before the kernel ahead of it has finished */
    bool is_device_updatable; /* a kernel may change its node, or switch it off, before a replay */
    bool is_late;             /* the call has been made already */
    /* The engine's notes. */
    bool scans_inputs_late;
    bool is_deferred; /* it is judged from the journal */
    enum {
        FOOTPRINT_UNKNOWN,
        FOOTPRINT_IN_ITERATOR, /* that alone tells its launch's accesses */
        FOOTPRINT_FOUND,       /* they have been taken from it */
    } footprint;
    struct forecast forecast;
};

/* A CUDA event is recorded or waited for, by a stream or else by a whole context. */
struct sync {
    enum sync_action {
        SYNC_RECORD,
        SYNC_RECORD_UNSEEN, /* by each replay of some graph */
        SYNC_WAIT,
        SYNC_WAIT_FOR_UNSEEN, /* such as a word in memory */
        SYNC_ACT,             /* work with no accesses to check */
        SYNC_WRITE_WORD,
        SYNC_IMPORT,
        SYNC_LEND_TO_ALLOCATOR,
        SYNC_LEND_UNTIED, /* it seems to be the allocator's, for a block that is not known */
        SYNC_DESTROY,
    } action;
    uint64_t cuda_event;
    struct stream *stream;
    const struct context *context;
    uint64_t block; /* the address of the one that the allocator holds back for the CUDA event */
};

/* The host waits for, or asks after, a CUDA event, a stream, a context, or else everything. */
struct host_wait {
    enum waiter {
        WAITER_SYNCHRONISES,
        WAITER_IS_WOKEN, /* by a host function, or in a way that the guard cannot be sure of */
        WAITER_QUERIES,
        WAITER_IS_LIBRARY, /* from here on, queries of a CUDA event that the job did not ask for */
        WAITER_IS_PINNED_ALLOCATOR,
        WAITER_MAY_BE_WATCHDOG,
    } waiter;
    bool is_for_cuda_event;
    uint64_t cuda_event;
    struct stream *stream;
    const struct context *context;
    const struct site *site; /* only if the engine wants it */
};

/* One who may act on the answer to a query. */
enum asker {
    ASKER_NONE,
    ASKER_JOB,
    ASKER_POLLING_JOB,
    ASKER_WATCHDOG,
    ASKER_ALLOCATOR, /* of an event that is tied to no block */
    ASKER_COUNT
};

/* Work that the host has passed if a call succeeds. Any event before the call may add to it. */
struct awaited {
    struct clock work;
    enum ordering ordering;
    enum asker asker;
    bool is_guess; /* it is all work so far, for want of knowing what a CUDA event stands for */
};

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_STREAM_ORDERED,
    MEMORY_MAPPED, /* by the virtual memory calls: it may lie on another device or on the host */
    MEMORY_PINNED,
    MEMORY_MANAGED,
    MEMORY_BLOCK,
};

struct allocation {
    struct range range;
    enum memory_kind kind;
    const struct context *context; /* not of a block */
    const struct site *site;
    struct stream *stream; /* these two in stream order only */
    const struct op_label *label;
    uint64_t backing;       /* the handle of what is mapped */
    const void *own_stream; /* these two of a block only */
    bool is_pooled;
    bool cannot_be_protected;
};

/* Memory is freed. A block is told only once, since its address cannot be reused meanwhile. */
struct release {
    enum {
        RELEASE_FREE,
        RELEASE_IN_STREAM_ORDER,
        RELEASE_UNMAP,
        RELEASE_BLOCK
    } action;
    uint64_t address;
    uint64_t size; /* 0 for the one buffer that starts there */
    struct stream *stream;
    const char *name;
    /* Answers before the call: whether the memory is known, and which of the next two it takes. */
    bool is_known;
    bool wants_site;
    bool wants_label;
    const struct site *site;
    const struct op_label *label;
};

/* What some memory is used for. */
struct memory_use {
    enum use {
        USE_SHARED, /* other processes or devices can write to it from now on */
        USE_BACKING_SHARED,
        USE_BACKING_RELEASED,
        USE_POOLED,
        USE_WEIGHT,
        USE_MODULE_BUFFER,
        USE_PLACEHOLDER,
        USE_TENSOR, /* one is born in the block */
        USE_HOST_TENSOR,
    } use;
    uint64_t address; /* or the handle of a backing */
    uint64_t size;
    const struct tensor *tensor;
};

/* The nodes that a stream's next work will depend on, or all of a graph's. */
struct frontier {
    void **nodes;
    size_t count;
};

/* A stream is captured into a graph. */
struct capture {
    enum {
        CAPTURE_BEGINS,
        CAPTURE_OPENS_OP, /* the answer is in the op: its recording and its stream, or NULL */
        CAPTURE_CLOSES_OP,
        CAPTURE_DROPS_OP,
        CAPTURE_ENDS, /* the answer is the graph, or NULL */
        CAPTURE_LISTS_NODES,
        CAPTURE_EDITS_NODE,
        CAPTURE_DESTROYS_GRAPH,
    } action;
    uint64_t id;  /* the driver's; 0 for a capture that is no longer alive */
    void *origin; /* the handle of the stream that it began on */
    uint64_t thread;
    struct context *context;
    const struct site *site;
    void *graph;
    void *node;
    struct frontier nodes; /* the engine takes them over, and so it does the op */
    struct captured_op *op;
};

/* An executable graph gets its ops from a graph, or loses them. */
struct executable_change {
    enum {
        EXECUTABLE_INSTANTIATED,
        EXECUTABLE_UPDATED,
        EXECUTABLE_EDITED,
        EXECUTABLE_DESTROYED
    } action;
    void *handle; /* of an instantiation, only after the call */
    void *graph;
    const struct topology *topology; /* before the call */
    bool may_scan;
    void *blamed_nodes[2]; /* where the driver may name a node when it fails */
    struct change *change; /* the engine's note */
};

/* An executable graph is launched. */
struct replay {
    void *handle;
    struct stream *stream;
    const struct place *place; /* before the call */
    uint32_t forward_step;     /* the answer: of its last op in the forward pass, or 0 */
    /* The engine's notes. */
    struct executable *executable;
    uint64_t first_place;
    bool is_known;
};

/* NCCL issues a group of collectives. */
struct collectives {
    struct collective *members;
    size_t count;
    uint64_t deferral; /* counted from 1, if NCCL's own thread has yet to issue them */
    bool is_refused;   /* they failed before they took their places in the sequence */
};

struct communicator_news {
    enum communicator_action {
        COMMUNICATOR_MADE,
        COMMUNICATOR_RANKED,
        COMMUNICATOR_READY, /* its work is on its streams, up to the deferral */
        COMMUNICATOR_FAILED,
        COMMUNICATOR_REVOKED,
        COMMUNICATOR_ENDED,
    } action;
    void *handle;
    uint64_t id; /* the same on all its ranks; 0 if its making was not seen */
    int rank;
    int size; /* 0 until it is known */
    uint64_t deferral;
};

enum job_kind {
    JOB_PLAIN_CUDA, /* nothing will ever say what its loss and its weights are */
    JOB_PYTORCH,
};

struct scaler_step {
    uint64_t scaler; /* tells one from another */
    double scale;
    bool is_skipped;
    bool is_last; /* the scaler gives up, and ends the job */
};

/* Which axis of a model's input counts its samples. Each is stronger news than the one before. */
enum batch_layout {
    LAYOUT_BATCH_FIRST,
    LAYOUT_EITHER,                /* some of its modules want the sequence first */
    LAYOUT_SEQUENCE_FIRST_FLOATS, /* and tokens come with the batch first */
};

struct model_parameter {
    struct range range;
    const char *name;
    uint64_t rows; /* 0 for a vector or a shard */
};

/* What only the framework can tell. */
struct training {
    enum {
        TRAINING_SHOWS_JOB_KIND,
        TRAINING_ENDS_STEP,
        TRAINING_SCALES_LOSS,
        TRAINING_LACKS_GRADIENTS,
        TRAINING_NAMES_GRADIENT,
        TRAINING_SHOWS_GRADIENT_NORM,
        TRAINING_PLACES_WEIGHT,
        TRAINING_NAMES_PARAMETER,
        TRAINING_SHOWS_LAYOUT,
        TRAINING_SHOWS_BATCH_SIZE,
    } action;
    union {
        enum job_kind job_kind;
        struct model_parameter parameter;
        enum batch_layout layout;
        uint64_t batch_size; /* of a data loader */
        uint64_t thread;     /* that ends the step */
        struct {
            struct scaler_step step;
            const struct op *op;
        } scaler;
        struct {
            uint64_t first; /* the address of the first weight */
            size_t count;
            const char *names;
            const struct site *site;
        } weights;
        struct {
            uint64_t address;
            const char *parameter;
        } gradient;
        struct {
            double value;
            const struct op_label *label;
        } norm;
        struct {
            uint64_t address;
            const struct module *block; /* or NULL */
        } placed;
    };
};

/* The host has touched pinned memory that a stream may still be using. */
struct host_access {
    const struct transfer_in_flight *transfer;
    uint64_t address;
    enum direction direction;
    const struct site *site;
    bool is_ignored;
};

/* The GPU has failed. Every call that learns of it tells, since any of them may end the job. */
struct device_failure {
    const struct device_fault *fault;
    const char *call; /* these two are NULL if only a call of the guard's own has failed */
    const struct site *site;
    const struct op *launch; /* that call's op, if it may have caused the fault itself */
};

struct event {
    enum event_kind {
        EVENT_LIFETIME,
        EVENT_WORK,
        EVENT_MARK,
        EVENT_SYNC,
        EVENT_HOST_WAIT,
        EVENT_HOST_ACCESS,
        EVENT_ALLOCATION,
        EVENT_RELEASE,
        EVENT_MEMORY_USE,
        EVENT_CAPTURE,
        EVENT_EXECUTABLE,
        EVENT_REPLAY,
        EVENT_COLLECTIVES,
        EVENT_COMMUNICATOR,
        EVENT_TRAINING,
        EVENT_DEVICE_FAULT,
    } kind;
    /* An event that is told before its call is told again after it, from the same address. */
    enum moment_in_call {
        AFTER_SUCCESS,
        AFTER_FAILURE,
        BEFORE_CALL
    } when;
    bool is_nested; /* a library has made the call for its own purposes */
    struct awaited *awaited;
    union {
        struct lifetime lifetime;
        struct work work;
        struct sync sync;
        struct host_wait host_wait;
        struct host_access host_access;
        struct allocation allocation;
        struct release release;
        struct memory_use memory_use;
        struct capture capture;
        struct executable_change executable;
        struct replay replay;
        struct collectives collectives;
        struct communicator_news communicator;
        struct training training;
        struct device_failure failure;
    };
};

/* What the memory map says of a range. */
struct memory_facts {
    const struct context *scannable_in; /* whose kernels can read all of it, or NULL */
    struct range buffer;                /* the one that it starts in, or empty */
    bool is_unwritten;
    bool is_placeholder;
};

enum weight_state {
    WEIGHT_NOT_REPLAYED = 1,
    WEIGHT_TRAINED,
    WEIGHT_WITHOUT_GRADIENT,
};

#endif
