/*
 * Joins NVTX as a tool. Each program or library that uses NVTX has a copy of it, which at its first
 * call reads a variable, opens the library named there, and looks up and calls an initializer.
 */
#ifndef GUARD_NVTX_ATTACH_H
#define GUARD_NVTX_ATTACH_H

#include "common/base/support.h"

#define NVTX_TOOL_VARIABLE "NVTX_INJECTION64_PATH"
#define NVTX_INITIALIZER "InitializeInjectionNvtx2"

/* Whether this argument of getenv comes from a copy of NVTX that the guard should join. */
bool nvtx_begins_search(const char *variable);

/* Whether this argument of dlsym comes from that same copy. */
bool nvtx_wants_initializer(const char *symbol);

/* What that lookup should give when it is made in the guard, and when it found a profiler's. */
void *nvtx_initializer_alone(void);
void *nvtx_initializer_beside(void *found);

#endif
