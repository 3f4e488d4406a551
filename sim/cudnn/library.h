/* The simulated cuDNN's handle, and how its calls fail. */
#ifndef SIM_CUDNN_LIBRARY_H
#define SIM_CUDNN_LIBRARY_H

#include "sim/client/client.h"

#include <cudnn.h>

#define REQUIRE_ELSE(status, condition) \
    TRY((condition) ? CUDNN_STATUS_SUCCESS : (note_error(#condition), status))
#define REQUIRE(condition) REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM, condition)

#define UNUSED __attribute__((unused))

extern const struct status_name status_names[];

struct cudnnContext {
    cudaStream_t stream;
};

/* Sets this thread's last error string. The requirement must be a literal. */
void note_error(const char *requirement);

/* Says what is missing, and returns CUDNN_STATUS_NOT_SUPPORTED. */
cudnnStatus_t not_supported(const char *what);
cudnnStatus_t numbered_not_supported(const char *kind, unsigned number);

#endif
