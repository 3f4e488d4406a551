/* The regions that each thread has named or ignored. */
#ifndef GUARD_REGIONS_H
#define GUARD_REGIONS_H

#include "common/scope.h"

struct region region_here(void);

#endif
