/*
 * The transfers that the host has not waited for, and the protection of their pages. What does not
 * need the engine's lock may be called from a signal handler.
 */
#ifndef GUARD_HOST_PAGES_H
#define GUARD_HOST_PAGES_H

#include "common/containers/clock.h"
#include "common/model/op.h"

/* On x86-64. */
#define PAGE_BYTES UINT64_C(4096)

static inline struct range pages_of(struct range bytes)
{
    return (struct range){bytes.start & -PAGE_BYTES, (bytes.end + PAGE_BYTES - 1) & -PAGE_BYTES};
}

/* An op's access to pinned memory, which the host has not waited for. */
struct transfer_in_flight {
    struct access access;
    struct op_label label;
    bool is_copy;
    struct moment moment;
    bool may_be_recycled; /* an allocator knows that it is over, and may have reused its memory */
};

/* Watching is on while there is a function, which must see to it that faults are handled. */
void pages_begin(void (*take_signals)(void));
bool pages_are_watched(void);

/* These three need the engine's lock. What cannot be watched is counted. */
void pages_watch(const struct transfer_in_flight *transfer);
void pages_release_where(bool (*is_over)(const struct transfer_in_flight *, const void *),
                         const void *argument);

/* A recycled block's next user writes to it first, so from now on only reads count. */
void pages_note_recycling(bool (*may_be_recycled)(const struct transfer_in_flight *));

enum fault_cause {
    FAULT_UNEXPLAINED, /* no watch forbids the access now, though one may have a moment ago */
    FAULT_NEIGHBOUR,   /* it only shares a page with a transfer */
    FAULT_CONFLICT,
};

struct fault {
    enum fault_cause cause;
    uint64_t address;
    enum direction direction;
    uint64_t watch;   /* that it conflicts with; never used again for another */
    uint64_t version; /* of the protections: it changes whenever they do */
};

struct fault pages_explain(uint64_t address, enum direction direction);

/* False when the watch has ended. */
bool pages_transfer_of(uint64_t watch, struct transfer_in_flight *transfer);
void pages_release(uint64_t watch);

/* Opens a page for one instruction. A watch that has cost too many of these gives way. */
void pages_open_for_step(uint64_t address);
void pages_close_after_step(uint64_t address);

/* Releases everything, for good. */
void pages_stop(void);

/* Takes no lock and changes no data. Returns whether the address lay in a watched page. */
bool pages_open_in_child(uint64_t address);

#endif
