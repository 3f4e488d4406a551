/* The ops that may have been running when the GPU failed. */
#ifndef GUARD_FAULT_CANDIDATES_H
#define GUARD_FAULT_CANDIDATES_H

#include "common/model/event.h"
#include "reducers/order/issued_ops.h"

/* Oldest first, from that index on. The caller has drained the scans, and frees the items. */
issued_op_array fault_candidates(const struct device_failure *failure, uint64_t first_index);

#endif
