/* The finding for a GPU that has failed. */
#ifndef GUARD_FAULT_FINDING_H
#define GUARD_FAULT_FINDING_H

#include "common/model/event.h"
#include "reducers/order/issued_ops.h"

/* One that follows from a bad value is a note, since that value is the error. */
void fault_report(const struct device_failure *failure, const issued_op_array *candidates,
                  bool follows_value);

#endif
