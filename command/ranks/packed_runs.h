/* Keeps "bad_sends" records small. Under a loss scaler each rank has thousands, nearly all alike.
 */
#ifndef GUARD_RANKS_PACKED_RUNS_H
#define GUARD_RANKS_PACKED_RUNS_H

#include "command/ranks/model.h"

/* As the log names a round. */
enum {
    AT_COMMUNICATOR,
    AT_PEER,
    AT_SEQUENCE
};

struct packed_run {
    struct round_name first;
    struct round_name arrival; /* its communicator is 0 if there is none */
    uint64_t last;
    json_int_t step;
    json_t *origin_key; /* these two are shared, and never freed */
    json_t *rest;
};

/* Once its log has been read. Several threads may call it. */
void runs_pack(struct process *process);

/* In the order of the log. */
const struct packed_run *runs_of(const struct process *process, size_t *count);

/* The record as it was, but for its number. */
json_t *run_unpack(const struct packed_run *run);

#endif
