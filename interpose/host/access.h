/*
 * Finds the host's reads and writes of pinned memory that a stream may still be using, by
 * protecting its pages. Unless GUARD_HOST_ACCESS is on, every function here does nothing.
 */
#ifndef GUARD_HOST_ACCESS_H
#define GUARD_HOST_ACCESS_H

#include "common/model/op.h"

void host_access_start(void);
void host_access_stop(void);

/* Whether the pages of memory that the job registers must never be protected. */
bool host_access_must_spare(struct range range, unsigned flags);

#endif
