/* --fail-on: the mildest severity that counts for a command's status. */
#ifndef GUARD_FAIL_ON_H
#define GUARD_FAIL_ON_H

#include "common/results/finding.h"

/* A flag's `take`, whose context is an enum severity. */
bool take_fail_on(const char *value, void *severity);

bool has_failing_finding(const uint64_t totals[SEVERITY_COUNT], enum severity fail_on);

#endif
