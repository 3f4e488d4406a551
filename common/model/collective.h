/* An NCCL operation that has been asked for. */
#ifndef GUARD_COLLECTIVE_H
#define GUARD_COLLECTIVE_H

#include "common/model/collective_call.h"
#include "common/model/progress.h"

struct collective {
    const char *name;
    struct stamp stamp;
    struct round_call call;
    void *communicator;
    struct stream *stream;
    enum effect effect;
    enum dtype dtype;
    const struct race *race;
    struct view
        sent; /* only what this rank sends: the rest of an in-place buffer may be anything */
    struct view received;
};

/* Makes the op describe the collective, and returns it. */
struct op *op_of_collective(struct op *op, const struct collective *collective);

#endif
