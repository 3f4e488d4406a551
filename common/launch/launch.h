/* A kernel launch, as plain data. It is valid until the call that makes it returns. */
#ifndef GUARD_LAUNCH_H
#define GUARD_LAUNCH_H

#include "common/launch/iterator_snapshot.h"
#include "common/launch/kernel.h"

/* A plain copy from pinned memory to a device. */
struct upload {
    uint64_t source;
    struct range target;
};

struct launch {
    struct kernel *kernel;
    uint64_t grid[3];
    uint64_t block_threads;
    void **arguments;
    const char *packed;
    size_t packed_size;
    /* The latest on the launching thread. */
    const struct upload *last_upload;
    const struct iterator_snapshot *iterator;
};

#endif
