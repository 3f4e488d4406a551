/* Contexts and streams. The engine makes them, and their clocks and scans are its own. */
#ifndef GUARD_STREAM_H
#define GUARD_STREAM_H

#include "common/base/lock.h"
#include "common/containers/clock.h"
#include "common/model/op.h"

struct scanner;
struct scan;
struct kernel;

/* Contexts and streams are never freed, so pointers to them stay valid without the lock. */
struct context {
    void *handle;
    uint64_t id;
    int device;
    bool is_destroyed;                       /* its handle must not be used again */
    _Atomic(const struct context *) primary; /* of a green context, and otherwise NULL */
    _Atomic(struct scanner *) scanner;
    struct clock legacy_work;   /* what blocking streams wait for */
    struct clock blocking_work; /* what the legacy stream waits for */
};

struct stream {
    void *handle;
    struct context *context;
    struct stream_label label;
    uint32_t lane;
    struct clock clock;
    bool is_destroyed;
    bool has_waited;
    struct stream_label last_waited_for;
    struct moment pinned_transfer; /* its last that was not watched; no site once it is awaited */
    _Atomic(const struct site *) pinned_transfer_site;

    /* Held while a call, its scans and its clock update go in as one step. */
    struct lock issue_lock;
    struct kernel *last_kernel;
    struct scan *oldest_scan;
    struct scan *newest_scan;
    uint64_t last_scanned_tick; /* a scan behind that op has landed */
};

/* A green context has streams of its own, in the address space of its primary context. */
static inline const struct context *context_root(const struct context *context)
{
    const struct context *primary = context->primary;
    return primary != NULL ? primary : context;
}

/* What waits for a primary context, or makes it wait, takes in its green ones. */
static inline bool context_covers(const struct context *context, const struct context *other)
{
    return other == context || other->primary == context;
}

static inline struct op_label label_of(const struct op *op)
{
    return (struct op_label){op->name, op->site, op->scope, op->stream->label, op->step};
}

#endif
