/* Which of its pointers a kernel loads and stores through, as its PTX shows. */
#ifndef GUARD_POINTER_USES_H
#define GUARD_POINTER_USES_H

#include "common/demangle.h"

enum {
    MAX_TRACED_PARAMETERS = 63
};

/* One bit for each parameter. Both are 0 when nothing is known. */
struct pointer_uses {
    uint64_t loaded;
    uint64_t stored;
};

/* Takes the text of a module with one kernel, whose lines may end in NULs. */
struct pointer_uses pointer_uses_in(struct span ptx);

#endif
