#include "interpose/kernels/kernel.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/containers/table.h"
#include "common/launch/kernel_name.h"
#include "common/loader/driver_failure.h"
#include "common/loader/loaded.h"
#include "interpose/core/thread.h"
#include "interpose/kernels/cubins.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table known_handles;
static struct table host_functions;
static struct table kernels_by_description;
READ_MOSTLY static atomic_uint unloads;
READ_MOSTLY static atomic_uint closings;
static struct kernel nameless = {.symbol = "", .name = "a kernel", .lessons = 1};

static struct loss details = {.description = "what some kernels touch is unknown"};

static const char *symbol_of(void *handle, enum handle_kind kind)
{
    const char *symbol = NULL;
    bool is_named = kind == HANDLE_FUNCTION
                        ? DRIVER_TRY(&details, cuFuncGetName, &symbol, handle)
                        : DRIVER_TRY(&details, cuKernelGetName, &symbol, handle);
    return is_named ? symbol : NULL;
}

/* The driver tells the number of parameters only by refusing the one past the last. */
static void read_layout(struct kernel *kernel, void *handle, enum handle_kind kind)
{
    size_t capacity = 0;
    for (;;) {
        struct parameter next = {0};
        size_t index = kernel->parameter_count;
        CUresult status =
            kind == HANDLE_FUNCTION
                ? driver.cuFuncGetParamInfo(handle, index, &next.offset, &next.size)
                : driver.cuKernelGetParamInfo(handle, index, &next.offset, &next.size);
        const char *function =
            kind == HANDLE_FUNCTION ? "cuFuncGetParamInfo" : "cuKernelGetParamInfo";
        if (!driver_accepts(status, function, &details)) {
            kernel->has_layout = status == CUDA_ERROR_INVALID_VALUE;
            return;
        }
        kernel->parameters = heap_make_room(kernel->parameters, index, &capacity, sizeof(next));
        kernel->parameters[kernel->parameter_count++] = next;
    }
}

static uint64_t description_hash(const char *symbol, const struct kernel *layout)
{
    uint64_t hash = hash_string(layout->has_layout, symbol);
    hash = hash_mix(hash_mix(hash, layout->uses.loaded), layout->uses.stored);
    for (size_t i = 0; i < layout->parameter_count; i++) {
        hash = hash_mix(hash_mix(hash, layout->parameters[i].offset), layout->parameters[i].size);
    }
    return hash;
}

/* With the lock. Takes over the layout's storage. */
static struct kernel *intern(const char *symbol, struct kernel layout)
{
    uint64_t key = description_hash(symbol, &layout);
    struct kernel *kernel = table_get(&kernels_by_description, key);
    if (kernel != NULL) {
        heap_free(layout.parameters);
        return kernel;
    }
    kernel = HEAP_NEW_HOT(struct kernel);
    *kernel = layout;
    kernel_describe(kernel, symbol);
    table_put(&kernels_by_description, key, kernel);
    return kernel;
}

static struct kernel *learn(void *handle, enum handle_kind kind, const char *symbol)
{
    struct kernel layout = {0};
    read_layout(&layout, handle, kind);
    if (kind == HANDLE_FUNCTION) {
        layout.uses = pointer_uses_of(handle);
    }
    pthread_mutex_lock(&lock);
    struct known_handle *known = table_get(&known_handles, (uintptr_t)handle);
    if (known == NULL) {
        known = HEAP_NEW_HOT(struct known_handle);
        table_put(&known_handles, (uintptr_t)handle, known);
    }
    struct kernel *kernel = intern(symbol, layout);
    *known = (struct known_handle){handle, kernel, kind, atomic_load(&unloads)};
    pthread_mutex_unlock(&lock);
    return kernel;
}

static bool driver_describes_kernels(void)
{
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    if (driver.cuFuncGetParamInfo != NULL && driver.cuKernelGetParamInfo != NULL) {
        return true;
    }
    if (!atomic_flag_test_and_set(&has_said)) {
        message("this driver is older than CUDA 12.4 and does not describe kernels; only copies, "
                "GEMMs and collectives are checked");
    }
    return false;
}

/* A stale layout would have us read past the arguments, so a handle's name is checked every time.
 */
static bool still_names(const struct known_handle *known, const char *symbol)
{
    return symbol != NULL && known->kernel != NULL && known->unloads == atomic_load(&unloads) &&
           strcmp(known->kernel->symbol, symbol) == 0;
}

SLOW_PATH static struct known_handle look_up(void *handle, enum handle_kind likely_kind)
{
    struct known_handle found = {.kernel = &nameless, .unloads = atomic_load(&unloads)};
    if (handle == NULL || !driver_describes_kernels()) {
        return found;
    }
    pthread_mutex_lock(&lock);
    const struct known_handle *entry = table_get(&known_handles, (uintptr_t)handle);
    struct known_handle known = entry != NULL ? *entry : (struct known_handle){.kind = likely_kind};
    pthread_mutex_unlock(&lock);

    found.kind = known.kind;
    const char *symbol = symbol_of(handle, found.kind);
    if (symbol == NULL) {
        found.kind = found.kind == HANDLE_FUNCTION ? HANDLE_KERNEL : HANDLE_FUNCTION;
        symbol = symbol_of(handle, found.kind);
    }
    if (symbol != NULL) {
        found.handle = handle;
        found.kernel =
            still_names(&known, symbol) ? known.kernel : learn(handle, found.kind, symbol);
    }
    return found;
}

static struct known_handle *recent_place_of(const void *handle)
{
    return &this_thread()->recent_kernels.handles[hash_slot((uintptr_t)handle, RECENT_KERNELS)];
}

/* A host stub stands for one kernel until its library is closed. */
static bool is_current(const struct known_handle *recent, void *handle)
{
    if (handle == NULL || recent->handle != handle) {
        return false;
    }
    return recent->kind == HANDLE_HOST_STUB ? recent->unloads == unloads + closings
                                            : still_names(recent, symbol_of(handle, recent->kind));
}

struct kernel *kernel_for_driver_handle(void *function)
{
    struct known_handle *recent = recent_place_of(function);
    if (!is_current(recent, function)) {
        *recent = look_up(function, HANDLE_FUNCTION);
    }
    return recent->kernel;
}

/* The runtime takes a kernel's host stub, which lies in a loaded object, or a cudaKernel_t. */
SLOW_PATH static bool is_host_function(const void *function)
{
    pthread_mutex_lock(&lock);
    bool is_known = table_get(&host_functions, (uintptr_t)function) != NULL;
    pthread_mutex_unlock(&lock);
    struct loaded_object object;
    if (is_known || !loaded_object_at((uintptr_t)function, &object)) {
        return is_known;
    }
    pthread_mutex_lock(&lock);
    table_put(&host_functions, (uintptr_t)function, (void *)function);
    pthread_mutex_unlock(&lock);
    return true;
}

SLOW_PATH static struct known_handle look_up_host_function(const struct call *call,
                                                           const void *function)
{
    /* If this fails, so does the launch, whose error then replaces ours as the last error. */
    __typeof__(cudaGetFuncBySymbol) *function_of = SIBLING(call, cudaGetFuncBySymbol);
    cudaFunction_t handle = NULL;
    cudaError_t status = function_of != NULL ? function_of(&handle, function) : cudaSuccess;
    if (status == cudaErrorMemoryAllocation) {
        loss_tell(&details, "cudaGetFuncBySymbol", (int)status);
    }
    if (status != cudaSuccess) {
        handle = NULL;
    }
    struct known_handle found = look_up(handle, HANDLE_FUNCTION);
    if (found.handle != NULL) {
        found.handle = function;
        found.kind = HANDLE_HOST_STUB;
        found.unloads += closings;
    }
    return found;
}

struct kernel *kernel_for_runtime_handle(const struct call *call, const void *function)
{
    struct known_handle *recent = recent_place_of(function);
    if (!is_current(recent, (void *)function)) {
        *recent = is_host_function(function) ? look_up_host_function(call, function)
                                             : look_up((void *)function, HANDLE_KERNEL);
    }
    return recent->kernel;
}

void kernels_forget_handles(void)
{
    atomic_fetch_add(&unloads, 1);
}

void kernels_forget_host_stubs(void)
{
    atomic_fetch_add(&closings, 1);
}
