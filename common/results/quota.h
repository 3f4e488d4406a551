/* Counts findings by severity and kind, so that a flood of one kind leaves room for the others. */
#ifndef GUARD_QUOTA_H
#define GUARD_QUOTA_H

#include "common/containers/table.h"
#include "common/results/finding.h"

enum {
    FINDINGS_PER_KIND = 1000
};

/* A zeroed one is empty. */
struct quota {
    struct table counts;
};

static inline uint64_t quota_key(const struct finding *finding)
{
    return hash_string(hash_mix(0, finding->severity), finding->kind);
}

static inline uintptr_t quota_used(const struct quota *quota, const struct finding *finding)
{
    return (uintptr_t)table_get(&quota->counts, quota_key(finding));
}

static inline void quota_use(struct quota *quota, const struct finding *finding)
{
    table_put(&quota->counts, quota_key(finding), (void *)(quota_used(quota, finding) + 1));
}

#endif
