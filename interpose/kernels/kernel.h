/* From the handles that launches name to kernels. */
#ifndef GUARD_KERNEL_HANDLES_H
#define GUARD_KERNEL_HANDLES_H

#include "common/launch/kernel.h"
#include "interpose/call/call.h"

/* Launch calls take a CUfunction and a CUkernel alike, but queries do not. */
enum handle_kind {
    HANDLE_FUNCTION,
    HANDLE_KERNEL,
    HANDLE_HOST_STUB
};

struct known_handle {
    const void *handle;
    struct kernel *kernel;
    enum handle_kind kind;
    unsigned unloads; /* before it was looked up; for a host stub, closings count too */
};

enum {
    RECENT_KERNELS = 512
};

/* What one thread has launched, which it can find again without a lock. */
struct recent_kernels {
    struct known_handle handles[RECENT_KERNELS];
};

/* Neither returns NULL, and neither may be called with the engine's lock. */
struct kernel *kernel_for_runtime_handle(const struct call *call, const void *function);
struct kernel *kernel_for_driver_handle(void *function);

/* For when a CUDA module is unloaded or a shared object closed: its handles may be given out again.
 */
void kernels_forget_handles(void);
void kernels_forget_host_stubs(void);

#endif
