/* The PTX interpreter as the simulated driver sees it. It knows nothing of streams or contexts. */
#ifndef SIM_PTX_H
#define SIM_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PTX_MESSAGE_SIZE = 512
};

enum ptx_status {
    PTX_OK,
    PTX_INVALID_IMAGE,   /* not a fatbin, cubin or PTX text, or a damaged one */
    PTX_NOT_FOUND,       /* the image has no such kernel or variable */
    PTX_NO_CODE,         /* the kernel exists as machine code only */
    PTX_UNSUPPORTED,     /* an opcode or directive that is not implemented; the message names it */
    PTX_ILLEGAL_ADDRESS, /* out of bounds in any state space */
    PTX_MISALIGNED,
    PTX_ASSERT, /* a device-side assert */
    PTX_TRAP,   /* trap, or a barrier that can never complete */
    PTX_OUT_OF_MEMORY,
};

struct ptx_error {
    enum ptx_status status;
    char message[PTX_MESSAGE_SIZE];
};

/* A run of device addresses that a kernel may touch, and where its bytes lie in this process. */
struct ptx_region {
    uint64_t base;
    uint64_t size;
    unsigned char *bytes;
};

/* The driver's side of global memory. */
struct ptx_memory {
    void *owner;
    /* Finds the region around an address; the answer holds until the interpreter returns. */
    bool (*find_region)(void *owner, uint64_t address, struct ptx_region *region);
    /* Device memory for a module's .global and .const variables. Returns 0 when there is none. */
    uint64_t (*allocate)(void *owner, size_t size);
    /* When not NULL, told of every global load and store. */
    void (*touch)(void *owner, uint64_t address, size_t size, bool is_write);
};

struct ptx_param {
    uint32_t offset;
    uint32_t size;
};

struct ptx_kernel_info {
    const char *name;
    const struct ptx_param *params;
    uint32_t param_count;
    uint32_t param_bytes;
    uint32_t static_shared_bytes;
    uint32_t max_threads_per_block; /* from .maxntid; 0 when not stated */
    uint32_t target;                /* 90 for sm_90; CUB needs it as the PTX version */
    bool has_code;                  /* false: the layout came from a cubin, and it cannot run */
};

struct ptx_launch {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t dynamic_shared_bytes;
    const void *params; /* packed as the kernel's layout says */
    uint64_t seed;      /* 0 runs blocks in order; another value shuffles them */
};

struct ptx_module;
struct ptx_kernel;
struct ptx_run;

/* Bytes in a fatbin, cubin or PTX text, for a caller that must copy it. 0 if it is none of them. */
size_t ptx_image_size(const void *image);

/*
 * Opens an image for a device of the given architecture (90 for sm_90). This is cheap: nothing is
 * decompressed or parsed until a kernel is asked for. The image must outlive the module.
 * Calls on one module must not overlap. An image that the device cannot run gives PTX_NO_CODE.
 *
 * Where a fatbin has machine code for the device and PTX only for a newer one, that PTX stands in.
 * It was compiled with another __CUDA_ARCH__, so host code that picks kernels by compute capability
 * can pick one that is empty there, which fails when run. PyTorch carries PTX for sm_120 alone and
 * does this on sm_90 and sm_100 (its 8-wide elementwise kernels): give it any other device.
 */
struct ptx_module *ptx_module_open(const void *image, uint32_t architecture,
                                   const struct ptx_memory *memory, struct ptx_error *error);
void ptx_module_close(struct ptx_module *module);

/* Finds a kernel and decodes it, allocating the variables it names. Later calls are a look-up. */
struct ptx_kernel *ptx_module_kernel(struct ptx_module *module, const char *name,
                                     struct ptx_error *error);
bool ptx_module_variable(struct ptx_module *module, const char *name, uint64_t *address,
                         size_t *size, struct ptx_error *error);

const struct ptx_kernel_info *ptx_kernel_info(const struct ptx_kernel *kernel);

/*
 * Runs a grid on the calling thread, until it ends or all its blocks poll memory in vain. Then
 * *run, which starts as NULL, is left set, and the same call goes on from there. False on a fault.
 */
bool ptx_kernel_advance(struct ptx_kernel *kernel, const struct ptx_launch *launch,
                        struct ptx_run **run, struct ptx_error *error);
/* Frees a run that will not go on. */
void ptx_run_abandon(struct ptx_run *run);

#endif
