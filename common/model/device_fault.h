/* The CUDA errors that leave a context unusable. The runtime has the same numbers as the driver. */
#ifndef GUARD_DEVICE_FAULT_H
#define GUARD_DEVICE_FAULT_H

#include <stdbool.h>

enum fault_source {
    FAULT_OF_ASSERTION,
    FAULT_OF_KERNEL,
    FAULT_OF_ANY_OP, /* a copy may cause it too */
    FAULT_OF_HARDWARE,
    FAULT_FROM_OUTSIDE, /* another process or device */
};

struct device_fault {
    int status;
    enum fault_source source;
    const char *name;
};

/* NULL for any other status. */
const struct device_fault *device_fault_of(int status);

static inline bool fault_is_of_an_op(const struct device_fault *fault)
{
    return fault->source != FAULT_OF_HARDWARE && fault->source != FAULT_FROM_OUTSIDE;
}

#endif
