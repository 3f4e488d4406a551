/*
 * The simulated runtime, built once against each major's headers. Its streams, events and graphs
 * are the driver's, and so are its error codes wherever both define one.
 */
#ifndef SIM_RUNTIME_RUNTIME_H
#define SIM_RUNTIME_RUNTIME_H

#include "sim/client/client.h"

#include <cuda_runtime_api.h>

extern const struct status_name status_names[];

/* Records a failure as the thread's last error, and returns it. */
cudaError_t runtime_finish(int status);
/* Starts the driver and checks that it is new enough. */
cudaError_t runtime_start(void);
/* The same, and gives the thread a context. */
cudaError_t runtime_enter(void);

/* Ends an entry point if the call fails. */
#define CHECK(call)                               \
    do {                                          \
        int check_status_ = (int)(call);          \
        if (check_status_ != 0) {                 \
            return runtime_finish(check_status_); \
        }                                         \
    } while (0)

#define REQUIRE(condition) CHECK((condition) ? cudaSuccess : cudaErrorInvalidValue)

/* The whole body of an entry point that is one driver call. */
#define FORWARD(call)       \
    CHECK(runtime_enter()); \
    return runtime_finish(driver()->call)

/* Takes a kernel's host address or a cudaKernel_t, and gives its function in this context. */
cudaError_t find_function(const void *symbol, CUfunction *function);

/* registry.c. Both load the fatbin on first use. */
cudaError_t registry_kernel(const void *host_function, CUkernel *kernel);
cudaError_t registry_variable(const void *host_variable, CUdeviceptr *address, size_t *size);

#endif
