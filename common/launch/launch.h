/* A kernel launch, as plain data. It is valid until the call that makes it returns. */
#ifndef GUARD_LAUNCH_H
#define GUARD_LAUNCH_H

#include "common/launch/iterator_snapshot.h"
#include "common/launch/operator.h"

struct launch {
    struct kernel *kernel;
    uint64_t grid[3];
    uint64_t block_threads;
    void **arguments;
    const char *packed;
    size_t packed_size;
    const struct iterator_snapshot *iterator; /* the latest on the launching thread */
    struct operator_call *operator_call;      /* that makes it, or NULL */
};

#endif
