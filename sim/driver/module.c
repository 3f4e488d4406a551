#include "sim/driver/module.h"

#include "sim/driver/memory.h"
#include "sim/driver/plant.h"
#include "sim/driver/schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CUresult report_ptx_error(const struct ptx_error *error)
{
    static const CUresult results[] = {
        [PTX_OK] = CUDA_SUCCESS,
        [PTX_INVALID_IMAGE] = CUDA_ERROR_INVALID_IMAGE,
        [PTX_NOT_FOUND] = CUDA_ERROR_NOT_FOUND,
        [PTX_NO_CODE] = CUDA_ERROR_NO_BINARY_FOR_GPU,
        [PTX_UNSUPPORTED] = CUDA_ERROR_NOT_SUPPORTED,
        [PTX_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_ASSERT] = CUDA_ERROR_ASSERT,
        [PTX_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_OUT_OF_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
    };
    if (error->status != PTX_NOT_FOUND) {
        sim_say("%s", error->message);
    }
    CUresult result = results[error->status];
    return result != CUDA_SUCCESS ? result : CUDA_ERROR_UNKNOWN;
}

static const struct host_code *find_host_code(const char *text)
{
    const size_t length = sizeof HOST_CODE_LINE_START - 1;
    void *code = NULL;
    bool has_line = strncmp(text, HOST_CODE_LINE_START, length) == 0;
    return has_line && sscanf(text + length, "%p", &code) == 1 ? code : NULL;
}

CUresult image_create(const void *bytes, struct image **image)
{
    REQUIRE(bytes != NULL);
    /* The driver also takes the wrapper that nvcc puts around a fatbin. */
    const uint32_t wrapper_magic = 0x466243b1;
    struct {
        uint32_t magic;
        uint32_t version;
        const void *fatbin;
    } wrapper;
    if (strnlen(bytes, sizeof wrapper.magic) == sizeof wrapper.magic &&
        memcmp(bytes, &wrapper_magic, sizeof wrapper_magic) == 0) {
        memcpy(&wrapper, bytes, sizeof wrapper);
        bytes = wrapper.fatbin;
    }
    size_t size = ptx_image_size(bytes);
    if (size == 0) {
        return CUDA_ERROR_INVALID_IMAGE;
    }
    *image = sim_allocate(sizeof **image);
    (*image)->references = 1;
    /* One more byte ends a text. */
    (*image)->bytes = memcpy(sim_allocate(size + 1), bytes, size);
    (*image)->host_code = find_host_code((*image)->bytes);
    return CUDA_SUCCESS;
}

void image_release(struct image *image)
{
    if (--image->references == 0) {
        free(image->bytes);
        free(image);
    }
}

static bool find_region(void *owner, uint64_t address, struct ptx_region *region)
{
    const struct module *module = owner;
    const struct allocation *allocation = memory_find(address);
    if (allocation == NULL || !memory_is_reachable(allocation, module->handle.context)) {
        return false;
    }
    *region = (struct ptx_region){allocation->base, allocation->size, allocation->bytes};
    return true;
}

static uint64_t allocate_variable(void *owner, size_t size)
{
    struct module *module = owner;
    struct allocation *allocation =
        memory_allocate(module->handle.context, MEMORY_DEVICE, size > 0 ? size : 1);
    if (allocation == NULL) {
        return 0;
    }
    memset(allocation->bytes, 0, size);
    /* The program may not free it. */
    allocation->is_being_freed = true;
    list_append(&module->variables, allocation);
    return allocation->base;
}

static void touch(void *owner, uint64_t address, size_t size, bool is_write)
{
    (void)owner;
    log_touch(address, size, is_write);
}

CUresult module_load(struct context *context, struct image *image, struct module **loaded)
{
    struct ptx_error error = {0};
    struct module *module = sim_allocate(sizeof *module);
    handle_open(&module->handle, HANDLE_MODULE, context);
    module->memory = (struct ptx_memory){
        .owner = module,
        .find_region = find_region,
        .allocate = allocate_variable,
        .touch = settings()->touch_log >= 0 || plant_is_chosen() ? touch : NULL,
    };
    module->code =
        ptx_module_open(image->bytes, (uint32_t)settings()->architecture, &module->memory, &error);
    if (module->code == NULL) {
        handle_close(&module->handle);
        free(module);
        return report_ptx_error(&error);
    }
    log_call("load module");
    module->references = 1;
    module->image = image;
    image->references++;
    *loaded = module;
    return CUDA_SUCCESS;
}

static void free_variables(struct module *module)
{
    for (size_t i = 0; i < module->variables.count; i++) {
        memory_free(module->variables.items[i]);
    }
    list_clear(&module->variables);
}

void module_release(struct module *module)
{
    if (--module->references > 0) {
        return;
    }
    list_free_items(&module->functions);
    free_variables(module);
    ptx_module_close(module->code);
    image_release(module->image);
    free(module);
}

/* Pending launches keep the code alive, so unloading, at exit above all, waits for nothing. */
void module_unload(void *object)
{
    struct module *module = object;
    for (size_t i = 0; i < module->functions.count; i++) {
        handle_close(module->functions.items[i]);
    }
    handle_close(&module->handle);
    if (module->listed_in != NULL) {
        list_remove(module->listed_in, module);
    }
    if (!module->handle.context->is_active) {
        free_variables(module);
        module->has_lost_context = true;
    }
    module_release(module);
}

CUresult module_function(struct module *module, const char *name, struct function **function)
{
    struct ptx_error error = {0};
    for (size_t i = 0; i < module->functions.count; i++) {
        *function = module->functions.items[i];
        if (strcmp((*function)->info->name, name) == 0) {
            return CUDA_SUCCESS;
        }
    }
    struct ptx_kernel *code = ptx_module_kernel(module->code, name, &error);
    if (code == NULL) {
        return report_ptx_error(&error);
    }
    struct function *created = sim_allocate(sizeof *created);
    handle_open(&created->handle, HANDLE_FUNCTION, module->handle.context);
    created->module = module;
    created->code = code;
    created->info = ptx_kernel_info(code);
    created->stand_in = stand_in_for(name);
    created->max_dynamic_shared_bytes =
        SHARED_BYTES_PER_BLOCK - (int)created->info->static_shared_bytes;
    list_append(&module->functions, created);
    *function = created;
    return CUDA_SUCCESS;
}

CUresult module_variable(struct module *module, const char *name, CUdeviceptr *address,
                         size_t *size)
{
    struct ptx_error error = {0};
    uint64_t found_address = 0;
    size_t found_size = 0;
    REQUIRE(name != NULL);
    if (!ptx_module_variable(module->code, name, &found_address, &found_size, &error)) {
        return report_ptx_error(&error);
    }
    if (address != NULL) {
        *address = found_address;
    }
    if (size != NULL) {
        *size = found_size;
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *bytes)
{
    struct context *context = NULL;
    struct image *image = NULL;
    ENTER();
    REQUIRE(handle != NULL);
    TRY(context_current(&context));
    TRY(image_create(bytes, &image));
    CUresult result = module_load(context, image, (struct module **)handle);
    image_release(image);
    return result;
}

CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *bytes)
{
    return cuModuleLoadData(handle, bytes);
}

/* The options tune a compiler, and there is none. */
CUresult cuModuleLoadDataEx(CUmodule *handle, const void *bytes, unsigned option_count,
                            CUjit_option *options, void **values)
{
    REQUIRE(option_count == 0 || (options != NULL && values != NULL));
    return cuModuleLoadData(handle, bytes);
}

static CUresult find_module(CUmodule handle, struct module **module)
{
    *module = handle_find(handle, HANDLE_MODULE);
    return *module != NULL ? (*module)->handle.context->sticky_error : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleUnload(CUmodule handle)
{
    struct module *module = NULL;
    ENTER();
    TRY(find_module(handle, &module));
    if (module->listed_in != NULL) {
        return CUDA_ERROR_NOT_PERMITTED;
    }
    module_unload(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function_handle, CUmodule handle, const char *name)
{
    struct module *module = NULL;
    struct function *function = NULL;
    ENTER();
    REQUIRE(function_handle != NULL && name != NULL);
    TRY(find_module(handle, &module));
    TRY(module_function(module, name, &function));
    function_load(function);
    *function_handle = (CUfunction)function;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name)
{
    struct module *module = NULL;
    ENTER();
    TRY(find_module(handle, &module));
    return module_variable(module, name, address, size);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    ENTER();
    REQUIRE(mode != NULL);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}
