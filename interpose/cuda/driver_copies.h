/* Handlers for the driver's copies that come described in a struct. */
#ifndef GUARD_DRIVER_COPIES_H
#define GUARD_DRIVER_COPIES_H

#include <cuda.h>

#include "interpose/cuda/copies.h"

void on_driver_copy_2d(struct call *call, const CUDA_MEMCPY2D *copy, CUstream stream,
                       enum form form);
void on_driver_copy_3d(struct call *call, const CUDA_MEMCPY3D *copy, CUstream stream,
                       enum form form);
void on_driver_peer_copy_3d(struct call *call, const CUDA_MEMCPY3D_PEER *copy, CUstream stream,
                            enum form form);
void on_driver_copy_batch_3d(struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count,
                             CUstream stream);

#endif
