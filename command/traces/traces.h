/* The traces in a folder of logs. Ops stay on disk until they are asked for. */
#ifndef GUARD_TRACES_H
#define GUARD_TRACES_H

#include <stdio.h>

#include "command/merge/merge.h"
#include "common/containers/array.h"

/* Where an op lies in its log. */
struct op_place {
    uint64_t index;
    off_t offset;
    uint32_t step;
};

/* Of one process. */
struct trace {
    json_t *process;
    char *path;
    const char *run; /* "" without a name */
    int rank;
    ARRAY_OF(struct op_place) ops; /* in the order of issue */
    json_t *losses;                /* its "lost_ops" records */
};

struct traces {
    struct trace *items; /* by rank; each has ops */
    size_t count;
    bool is_incomplete; /* something could not be read, and a message has said what */
};

/* Says so if there are none. Given a run's name, it leaves out other runs. */
struct traces traces_read(const char *folder, const char *run);
void traces_free(struct traces *traces);

/* The lowest step of the trace from this one on, or -1. */
int64_t trace_step_from(const struct trace *trace, int64_t lowest);

/* Whether ops of this step may have been dropped. */
bool trace_has_lost(const struct trace *trace, uint32_t step);

/* These two return NULL after a message. */
FILE *trace_open(const struct trace *trace);
json_t *trace_read_op(const struct trace *trace, FILE *log, const struct op_place *place);

#endif
