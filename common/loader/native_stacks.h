/*
 * The native stacks that one thread has called from. Unwinding is slow, but a stack is the same as
 * before if the same return addresses lie at the same places, and that is quick to check.
 */
#ifndef GUARD_NATIVE_STACKS_H
#define GUARD_NATIVE_STACKS_H

#include "common/containers/table.h"
#include "common/model/site.h"

/* A zeroed one knows none. */
struct native_stacks {
    struct table stacks;
};

/*
 * The site of the stack from `frame` outwards, which must be a frame of the calling thread.
 * `unwind` is asked for any stack that is not known, and tells how many frames it went by.
 */
const struct site *native_stacks_site(struct native_stacks *known, const void *frame,
                                      const struct site *(*unwind)(size_t *depth));

void native_stacks_free(struct native_stacks *known);

#endif
