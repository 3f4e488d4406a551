/* Reads a folder of logs into one list of findings and one of processes. */
#ifndef GUARD_MERGE_H
#define GUARD_MERGE_H

#include "report/command/fields.h"

struct merged {
    json_t *findings; /* the gravest first, then by rank and in the order found */
    json_t *processes;
    uint64_t totals[SEVERITY_COUNT];
    bool is_incomplete; /* something could not be read, and a message has said what */
};

/* Given a run's name, it leaves out the logs of other runs. */
void merge_logs(const char *folder, const char *run, struct merged *merged);
void merged_free(struct merged *merged);

/* Tells the line of a traced op without parsing it. */
bool is_op_line(const char *line);

#endif
