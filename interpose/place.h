/* Where in the job the calling thread is. The reducers' lock must not be held. */
#ifndef GUARD_PLACE_H
#define GUARD_PLACE_H

#include "common/op.h"

struct place {
    const struct site *site;
    struct scope scope;
};

/* Where and when an op was issued. */
struct stamp {
    struct place place;
    uint32_t step;
    uint64_t index;
};

/* The site is the Python stack, or in the backward pass the forward op's, or the native stack. */
struct place place_here(void);
const struct site *site_here(void);

#endif
