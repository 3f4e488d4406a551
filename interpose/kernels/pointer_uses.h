/* Which of its pointers a kernel loads and stores through, as its PTX shows. */
#ifndef GUARD_POINTER_USES_H
#define GUARD_POINTER_USES_H

#include "common/launch/kernel.h"

/* Takes the text of a module with one kernel, whose lines may end in NULs. */
struct pointer_uses pointer_uses_in(struct span ptx);

#endif
