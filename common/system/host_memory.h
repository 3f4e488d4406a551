/* How near the process is to being killed for want of host memory. */
#ifndef GUARD_HOST_MEMORY_H
#define GUARD_HOST_MEMORY_H

#include <limits.h>

#include "common/base/support.h"

/* In bytes, and 0 where it is not known. */
struct host_memory {
    uint64_t resident;
    uint64_t used; /* by all who share the limit, without the file cache */
    uint64_t limit;
    bool is_cgroup_limit; /* otherwise the machine's */
    uint64_t oom_kills;   /* in that cgroup so far */
};

struct cgroup_files;

struct memory_gauge {
    const char *root; /* where /proc and /sys are */
    const struct cgroup_files *files;
    char cgroup[PATH_MAX]; /* the folder of the one with the lowest limit */
    uint64_t limit;
};

void memory_gauge_find(struct memory_gauge *gauge, const char *root);
struct host_memory memory_gauge_read(const struct memory_gauge *gauge);

#endif
