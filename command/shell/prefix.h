/* Where this copy of the guard lies. */
#ifndef GUARD_PREFIX_H
#define GUARD_PREFIX_H

#include <limits.h>
#include <stdbool.h>

/* From PREFIX/bin/guard to PREFIX. On failure it says why. */
bool find_own_prefix(char prefix[PATH_MAX]);

/* Whether LD_PRELOAD can name what lies under it. If not, it says why. */
bool can_preload_from(const char *prefix);

#endif
