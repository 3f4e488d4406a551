/* Handlers for kernel launches. */
#ifndef GUARD_LAUNCHES_H
#define GUARD_LAUNCHES_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "interpose/call/call.h"

void on_runtime_launch(struct call *call, const void *function, dim3 grid, dim3 block,
                       void **arguments, cudaStream_t stream);
void on_runtime_launch_ex(struct call *call, const cudaLaunchConfig_t *config, const void *function,
                          void **arguments);
void on_driver_launch(struct call *call, CUfunction function, dim3 grid, dim3 block,
                      void **arguments, void **extra, CUstream stream);
void on_driver_launch_ex(struct call *call, const CUlaunchConfig *config, CUfunction function,
                         void **arguments, void **extra);

/* A module's function handles may be given out again. */
void on_unload(struct call *call);

#endif
