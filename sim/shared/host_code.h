/*
 * The machine code of the simulated libraries' kernels, which is host code. A library loads an
 * image that declares the kernel in PTX, and whose first line gives the address of its code.
 */
#ifndef SIM_SHARED_HOST_CODE_H
#define SIM_SHARED_HOST_CODE_H

#include "sim/shared/abi.h"
#include "sim/shared/support.h"

#define HOST_CODE_LINE_START "// simulated machine code at "

/* Each gives the bytes at a device address, or NULL if the running kernel may not touch them. */
struct device_memory {
    void *(*resolve)(CUdeviceptr address, size_t size, bool is_write);
    /* For bytes that are no operand, which SIM_TOUCH_LOG and SIM_PLANT pass by. */
    void *(*resolve_scratch)(CUdeviceptr address, size_t size, bool is_write);
};

/* What SIM_TOUCH_LOG and SIM_PLANT count as one run: a kernel, or all those of a library call. */
struct computation {
    const char *name;
    CUdeviceptr workspace; /* which joins its kernels, if it has several */
    bool is_partial;       /* another kernel will finish it */
};

/*
 * Each function gets the driver's copy of the parameters. They run under the driver's lock, on any
 * thread: they make no CUDA call and never wait.
 */
struct host_code {
    /* CUDA_ERROR_NOT_READY asks to be called again; any other error sticks to the context. */
    CUresult (*step)(const void *params, const struct device_memory *memory);
    /* For arithmetic. A kernel without it runs whatever SIM_KERNELS says. */
    struct computation (*describe)(const void *params);
    /* For a kernel that meets other ranks: true when one cannot go on until it starts. */
    bool (*is_awaited)(const void *params);
    /* Optional: the lifetime of a copy, for parameters that point to the library's own memory. */
    void (*retain)(const void *params);
    void (*release)(const void *params);
};

#endif
