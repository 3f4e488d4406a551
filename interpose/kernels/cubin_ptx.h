/* The PTX that a cubin keeps for debuggers. */
#ifndef GUARD_CUBIN_PTX_H
#define GUARD_CUBIN_PTX_H

#include "common/loader/demangle.h"

/* Empty unless the image is a cubin with PTX. One of unknown length must be whole. */
struct span ptx_in_cubin(struct span image);

#endif
