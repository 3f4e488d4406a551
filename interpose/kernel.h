/* What is known of a kernel from its name and its parameter layout. */
#ifndef GUARD_KERNEL_H
#define GUARD_KERNEL_H

#include "common/demangle.h"
#include "common/dtype.h"
#include "interpose/call.h"
#include "interpose/pointer_uses.h"

enum parameter_kind {
    PARAMETER_UNTYPED, /* the kernel's name carries no signature */
    PARAMETER_POINTER,
    PARAMETER_INTEGER,
    PARAMETER_FLOAT,
    PARAMETER_AGGREGATE,
};

struct parameter {
    size_t offset;
    size_t size;
    enum parameter_kind kind;
    bool points_to_const;
    bool points_to_pointers;
    struct element element; /* of the value, or of what it points to */
    struct span type;
};

struct family;
struct recipe;

/* Kernels are never freed: findings keep their names. */
struct kernel {
    const char *symbol;
    const char *name; /* short enough to read */
    struct signature signature;
    const struct family *family;
    const struct recipe *recipe;
    struct pointer_uses uses;
    bool has_layout;
    bool leads_overlap;
    size_t parameter_count;
    struct parameter *parameters;
};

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

/* Neither returns NULL, and neither may be called with the reducers' lock. */
struct kernel *kernel_for_runtime_handle(const struct call *call, const void *function);
struct kernel *kernel_for_driver_handle(void *function);

/* For when a CUDA module is unloaded, and when a shared object is closed. */
void kernels_forget_handles(void);
void kernels_forget_host_stubs(void);

#endif
