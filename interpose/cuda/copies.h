/* Handlers for copies and memsets, and the rules for which of them block the host. */
#ifndef GUARD_COPIES_H
#define GUARD_COPIES_H

#include "interpose/call/call.h"

/* Whether the function's name ends in Async. That alone does not say whether it blocks. */
enum form {
    FORM_SYNC,
    FORM_ASYNC
};

struct extent {
    uint64_t width; /* in bytes */
    uint64_t height;
    uint64_t depth;
};

/* One side of a pitched copy. An address of 0 stands for a CUDA array, which is not tracked. */
struct pitched {
    uint64_t address;
    uint64_t pitch;
    uint64_t rows_per_slice;
    uint64_t x;
    uint64_t y;
    uint64_t z;
};

struct transfer {
    struct view target;
    struct view source;
    bool reads_during_call; /* the job may change a source on the host once the call returns */
    bool has_unknown_target;
};

/* The runtime's attributes are laid out like the driver's. */
struct batch_attributes {
    const void *items;
    const size_t *first_indices;
    size_t count;
};

static inline struct pitched rows_at(uint64_t address, uint64_t pitch)
{
    return (struct pitched){.address = address, .pitch = pitch};
}

static inline struct transfer transfer_of_bytes(uint64_t target, uint64_t source, uint64_t size)
{
    return (struct transfer){.target = view_of_bytes(target, size),
                             .source = view_of_bytes(source, size)};
}

struct transfer transfer_of_boxes(struct pitched target, struct pitched source,
                                  struct extent extent);

/* `transfer_at` gives each transfer of a batch. */
void on_copies(struct call *call, struct transfer (*transfer_at)(const void *batch, size_t index),
               const void *batch, size_t count, void *stream, enum form form);

void on_copy(struct call *call, uint64_t target, uint64_t source, uint64_t size, void *stream,
             enum form form);
void on_box_copy(struct call *call, struct pitched target, struct pitched source,
                 struct extent extent, void *stream, enum form form);
void on_copy_batch(struct call *call, const void *targets, const void *sources, const size_t *sizes,
                   size_t count, struct batch_attributes attributes, void *stream);

/* The synchronous peer copy is ordered with all work on both devices, but does not block the host.
 */
void on_peer_copy(struct call *call, struct transfer transfer);

void on_memset(struct call *call, uint64_t target, uint64_t size, void *stream, enum form form);
void on_box_memset(struct call *call, struct pitched target, struct extent extent, void *stream,
                   enum form form);

#endif
