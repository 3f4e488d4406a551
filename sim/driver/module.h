/* Code. A module and its functions belong to a context; a library and its kernels to none. */
#ifndef SIM_DRIVER_MODULE_H
#define SIM_DRIVER_MODULE_H

#include "sim/driver/driver.h"
#include "sim/ptx/ptx.h"

/* The driver's own copy of a fatbin, cubin or PTX text. */
struct image {
    unsigned references;
    void *bytes;
    const struct host_code *host_code; /* of a simulated library's kernel, or NULL */
};

struct module {
    struct handle handle;
    unsigned references; /* the handle, and each launch that is pending or captured */
    bool has_lost_context;
    struct image *image;
    struct ptx_memory memory;
    struct ptx_module *code;
    struct list functions;
    struct list variables;  /* the allocations made for it */
    struct list *listed_in; /* its library's modules, if it came from one */
};

struct function {
    struct handle handle;
    struct module *module;
    struct ptx_kernel *code;
    const struct ptx_kernel_info *info;
    const struct sim_stand_in *stand_in; /* or NULL */
    int max_dynamic_shared_bytes;
    bool is_loaded;
    bool has_warned;
};

/* Turns the interpreter's error into the driver's, printing its message unless it is routine. */
CUresult report_ptx_error(const struct ptx_error *error);

CUresult image_create(const void *bytes, struct image **image);
void image_release(struct image *image);

CUresult module_load(struct context *context, struct image *image, struct module **module);
void module_unload(void *module);
void module_release(struct module *module);
CUresult module_function(struct module *module, const char *name, struct function **function);
CUresult module_variable(struct module *module, const char *name, CUdeviceptr *address,
                         size_t *size);

void function_load(struct function *function);
int function_max_threads(const struct function *function);
int function_blocks_per_multiprocessor(const struct function *function, size_t threads,
                                       size_t dynamic_shared_bytes);
CUresult read_param_info(const struct ptx_param *params, size_t count, size_t index, size_t *offset,
                         size_t *size);

/* Takes a function, or a kernel, which stands for its function in the context. */
CUresult function_or_kernel(const void *handle, struct context *context,
                            struct function **function);

#endif
