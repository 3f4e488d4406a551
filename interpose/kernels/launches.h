/* Handlers for kernel launches. */
#ifndef GUARD_LAUNCHES_H
#define GUARD_LAUNCHES_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "interpose/call/call.h"

void on_runtime_launch(struct call *call, const cudaLaunchConfig_t *config, const void *function,
                       void **arguments);
void on_driver_launch(struct call *call, const CUlaunchConfig *config, CUfunction function,
                      void **arguments, void **extra);

#endif
