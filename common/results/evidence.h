/* What a check knows of its finding, as numbers and choices. The report puts it into words. */
#ifndef GUARD_EVIDENCE_H
#define GUARD_EVIDENCE_H

#include "common/model/device_fault.h"
#include "common/model/op.h"
#include "common/model/shape.h"
#include "common/results/gauges.h"

enum {
    FINDING_TEXT_SIZE = 512
};

enum badness {
    BAD_NAN,
    BAD_INF,
    BADNESS_COUNT
};

/* How a bad value came to be. */
enum cause {
    CAUSE_UNWRITTEN, /* it lay in memory that no op was seen to write */
    CAUSE_FILLED,
    CAUSE_RECEIVED,
    CAUSE_REDUCED,
    CAUSE_UPLOADED,
    CAUSE_RACED,
    CAUSE_UNSCANNED, /* it was first seen next to work that could not be checked in full */
    CAUSE_CORRUPTED, /* it came out of a copy of clean elements */
    CAUSE_COMPUTED,
};

/* Why a bad value is no error and no warning. Where several apply, the first is given. */
enum excuse {
    EXCUSE_NONE,
    EXCUSE_UNUSED, /* it arrived nowhere */
    EXCUSE_GARBAGE,
    EXCUSE_MASK,
    EXCUSE_NEGATIVE_INF,
    EXCUSE_BOUND,
    EXCUSE_INITIAL_WEIGHTS,
    EXCUSE_OWN_DATA,
    EXCUSE_OTHER_RANK,
    EXCUSE_LOSS_SCALING,
    EXCUSE_SCALED_LOSS,
    EXCUSE_REPLACED,
    EXCUSE_LEFT_OUT,
    EXCUSE_PADDING,
    EXCUSE_COUNT
};

enum arithmetic {
    ARITHMETIC_UNKNOWN,
    ARITHMETIC_DIVISION_BY_ZERO,
    ARITHMETIC_ZERO_BY_ZERO,
    ARITHMETIC_INF_BY_INF,
    ARITHMETIC_ZERO_TIMES_INF,
    ARITHMETIC_INF_MINUS_INF,
    ARITHMETIC_LOG_OF_ZERO,
    ARITHMETIC_LOG_OF_NEGATIVE,
    ARITHMETIC_ROOT_OF_NEGATIVE,
    ARITHMETIC_POWER_OF_NEGATIVE,
    ARITHMETIC_OUTSIDE_DOMAIN,
    ARITHMETIC_CAST,
    ARITHMETIC_MEAN_OF_NOTHING,
    ARITHMETIC_NO_LABELS,
    ARITHMETIC_COUNT
};

enum race_kind {
    RACE_READ_BEFORE_COPY,
    RACE_READ_BEFORE_WRITE,
    RACE_WRITE_DURING_READ,
    RACE_WRITE_DURING_WRITE,
    RACE_BLOCK_REUSE,
    RACE_ORDERED_BY_QUERY,
    RACE_USE_BEFORE_ALLOCATION,
    RACE_FREE_DURING_USE,
    RACE_USE_AFTER_FREE,
};

/* Why a race is only a warning. */
enum race_guess {
    GUESS_NONE,
    GUESS_FOOTPRINT,
    GUESS_WORKSPACE,
    GUESS_QUERY,
    GUESS_HOST_FLAG,
    GUESS_KERNEL_FLAG,
    GUESS_ROUND_TRIP,
};

struct buffer_evidence {
    struct range range; /* empty if the buffer is not known */
    struct tensor tensor;
    bool is_pinned;
};

struct race_evidence {
    enum race_kind kind;
    enum race_guess guess;
    struct range shared;
    bool outlives_tensor; /* these two are of the earlier access */
    bool is_on_own_stream;
    bool has_waited; /* and these of the later one's stream */
    struct stream_label last_waited_for;
};

struct host_race_evidence {
    enum direction of_stream;
    enum direction of_host;
    bool is_copy;
    uint64_t offset; /* of the host's access */
};

/* What a scan counted in the buffer. */
struct tally {
    uint64_t nans;
    uint64_t infs;
    uint64_t subnormals;
    uint64_t zeros;
    double abs_max;
};

/* An origin, and the harm that it did. */
struct value_evidence {
    enum cause cause;
    enum badness badness;
    double input_abs_max;
    enum arithmetic arithmetic;
    enum arithmetic arithmetic_of_nan; /* that its inf has led to */
    bool is_in_parameter;
    bool is_masked_softmax;
    bool has_crossed_gap;
    bool is_watch_mode;
    const char *rival;     /* a later kernel that may be the origin instead, or NULL */
    const char *race_kind; /* of the race that its inputs go back to, or NULL */

    enum sink sink;
    enum badness arrived_as;
    const char *sink_name;
    bool precedes_failure;
    enum excuse excuse;
    uint32_t skipped_steps;
    double loss_scale;
};

/* A part of a tensor that was not written, by its elements in the order of memory. */
struct garbage_evidence {
    uint64_t first;
    uint64_t last;
    bool has_more;
};

struct gradient_evidence {
    size_t count;
    char names[FINDING_TEXT_SIZE];
};

struct fault_evidence {
    const struct device_fault *fault;
    size_t candidate_count;
    bool lacks_ops; /* work that is not on record may have been running too */
    bool is_watch_mode;
};

static inline bool fault_has_one_culprit(const struct fault_evidence *evidence)
{
    return evidence->candidate_count == 1 && !evidence->lacks_ops &&
           fault_is_of_an_op(evidence->fault);
}

enum topic {
    TOPIC_NONE, /* the finding came with its words, as from a log */
    TOPIC_RACE,
    TOPIC_HOST_RACE,
    TOPIC_BAD_VALUE,
    TOPIC_FAILED_CHECK,
    TOPIC_UNEXPLAINED_STALL,
    TOPIC_HARMLESS,
    TOPIC_HEADROOM,
    TOPIC_UNDERFLOW,
    TOPIC_SPIKE,
    TOPIC_UNWRITTEN,
    TOPIC_MIXED_GARBAGE,
    TOPIC_FREED_GRAPH_BUFFER,
    TOPIC_NO_GRADIENT,
    TOPIC_OVERWRITTEN_GRADIENT,
    TOPIC_DEVICE_FAULT,
};

struct evidence {
    enum topic topic;
    bool is_guess;
    struct buffer_evidence buffer;
    struct tally tally;
    union {
        struct race_evidence race;
        struct host_race_evidence host_race;
        struct value_evidence value;
        struct garbage_evidence garbage;
        struct gradient_evidence gradients;
        struct fault_evidence fault;
        struct spike_evidence spike;
        enum direction graph_use;
    };
};

#endif
