/* The finding for a GPU that has failed. */
#ifndef GUARD_FAULT_FINDING_H
#define GUARD_FAULT_FINDING_H

#include "common/model/event.h"
#include "reducers/order/issued_ops.h"

/* One that follows from another check's error is a note. `follows` is that check, or NULL. */
void fault_report(const struct device_failure *failure, const issued_op_array *candidates,
                  const char *follows);

#endif
