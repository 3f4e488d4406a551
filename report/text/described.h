/* Ops and findings with everything named, as they are logged and shown. */
#ifndef GUARD_DESCRIBED_H
#define GUARD_DESCRIBED_H

#include <string.h>

#include "common/results/finding.h"

enum {
    TENSORS_PER_FRAME = 12,
    SOURCE_SIZE = 120
};

struct described_op {
    uint64_t index;
    uint32_t step;
    const char *name;
    char stream[STREAM_NAME_SIZE];
    const char *line; /* or NULL */
    struct scope scope;
    struct tensor_summary *tensors;
    size_t tensor_count;
    uint64_t omitted_tensors;
    unsigned distance; /* of a frame in the job's own process: 1 if it fed the origin, and so on */
};

/* The two tensors are the only ones of the ops that wrote them. */
struct described_placement {
    const char *block; /* of the likeliest op. Either name may be NULL */
    const char *within;
    struct described_op last_clean; /* with no tensor if none was seen */
    struct described_op first_bad;
    struct described_op *ops;
    size_t op_count; /* 0 if the birth was not placed */
    uint64_t omitted_ops;
};

/* Its own steps, hops, frames and index stand for those of the finding. */
struct described_finding {
    const struct finding *finding;
    bool knows_step;
    uint32_t step; /* steps are the job's own numbers here */
    bool knows_last_clean_step;
    uint32_t last_clean_step;
    char source[SOURCE_SIZE]; /* these two of the origin's lines, or empty */
    char source_in_script[SOURCE_SIZE];
    uint64_t element_index[SHAPE_KEPT_RANK];
    struct described_op hops[FINDING_MAX_HOPS];
    size_t hop_count;
    struct described_op *frames;
    size_t frame_count;
    struct described_placement placement;
};

static inline const char *role_name(enum tensor_role role)
{
    static const char *const NAMES[ROLE_COUNT] = {"weight", "input", "output"};
    return NAMES[role];
}

static inline const char *extent_name(enum extent extent)
{
    static const char *const NAMES[] = {"exact", "wider", "unscanned"};
    return NAMES[extent];
}

/* Either may be NULL. */
static inline bool is_same_name(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

void described_finding_free(struct described_finding *described);

/* The later access of a race, or the origin of a value. NULL if it has none. */
const struct finding_access *chief_access_of(const struct finding *finding);
struct scope scope_of_finding(const struct finding *finding);

#endif
