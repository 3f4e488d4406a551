/* The regions that each thread has named or ignored. */
#ifndef GUARD_REGIONS_H
#define GUARD_REGIONS_H

#include "common/model/scope.h"

enum {
    REGION_NAME_SIZE = 128 /* longer names are cut */
};

enum region_kind {
    REGION_BY_HAND,
    REGION_PUSHED, /* NVTX keeps a stack for each domain */
    REGION_STARTED /* NVTX ends it by its id, on any thread */
};

/* Who opened a region. Only the same key closes it. */
struct region_key {
    enum region_kind kind;
    const void *domain;
    uint64_t id;
};

struct region region_here(void);

/* The inner name goes first, and either may have it ignored. */
static inline struct region region_within(struct region inner, struct region outer)
{
    return (struct region){inner.name != NULL ? inner.name : outer.name,
                           inner.is_ignored || outer.is_ignored};
}

/* The name is copied. A region with a null or empty one adds nothing to the label. */
void region_open(struct region_key key, const char *name);

/* Closes the innermost region with this key, if there is one. */
void region_close(struct region_key key);

void region_begin_ignoring(void);
void region_end_ignoring(void);
bool region_is_ignoring(void); /* safe in a signal handler */

#endif
