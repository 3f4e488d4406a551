/* Replaces a file by a copy that lacks some stretches of it. */
#ifndef GUARD_LOG_REWRITE_H
#define GUARD_LOG_REWRITE_H

#include "common/base/support.h"

struct stretch {
    uint64_t start;
    uint64_t size;
};

/*
 * Copies the first `size` bytes but for the stretches, which are in order. The copy gets the
 * owner, the group, the mode and the access control lists. False if any of that was refused.
 */
bool copy_without(int from, int to, uint64_t size, const struct stretch *stretches, size_t count);

#endif
