/* What a piece of stream work does. */
#ifndef SIM_DRIVER_TASK_H
#define SIM_DRIVER_TASK_H

#include "sim/shared/host_code.h"

/*
 * The callbacks run under the driver's lock, on any thread: they make no CUDA call and never wait.
 * A captured task runs once for each replay.
 */
struct sim_task {
    const char *name;
    void *data;
    /* CUDA_ERROR_NOT_READY asks to be called again; any other error sticks to the context. */
    CUresult (*step)(void *data);
    /* Optional: true when another rank cannot go on until this task starts. */
    bool (*is_awaited)(void *data);
    /* Optional: frees the data. Called even when the task could not be enqueued. */
    void (*release)(void *data);
    CUgraphNodeType node_type; /* what it is in a graph; by default a kernel */
    bool may_block;
    /* SIM_KERNELS, SIM_TOUCH_LOG and SIM_PLANT apply to it. */
    bool is_kernel;
    bool has_no_code;               /* its step runs even when the values are lost */
    struct computation computation; /* of a kernel */
};

#endif
