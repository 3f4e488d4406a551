/* Makes a finding of an unordered pair of accesses. */
#ifndef GUARD_RACE_H
#define GUARD_RACE_H

#include "reducers/order/pairs.h"

/* What a later finding needs in order to point at a race. It lives as long as the process. */
struct race {
    const char *kind;
    bool is_certain;
    struct op_label earlier;
    struct op_label later;
    uint64_t fault;
};

/* The verdict must call for a finding. NULL past the limit on findings. */
const struct race *race_report(const struct pair *pair, enum pair_verdict verdict);

#endif
