#include "sim/client/client.h"

#include <dlfcn.h>
#include <driver_types.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    GET_PROC_ADDRESS_VERSION = 12000,
    FIRST_PER_THREAD_VERSION = 7000,
    MAX_DEVICES = 64,
};

static struct driver_table legacy_table;
static struct driver_table per_thread_table;
static _Atomic(CUcontext) primary_contexts[MAX_DEVICES];
static _Thread_local int selected_device;

static CUresult absent(void)
{
    return (CUresult)cudaErrorCallRequiresNewerDriver;
}

static void *look_up(PFN_cuGetProcAddress_v12000 get_address, const char *name, int version,
                     cuuint64_t flags)
{
    void *function = NULL;
    CUdriverProcAddressQueryResult outcome;
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
        version < FIRST_PER_THREAD_VERSION) {
        version = FIRST_PER_THREAD_VERSION;
    }
    if (get_address != NULL) {
        get_address(name, &function, version, flags, &outcome);
    }
    return function != NULL ? function : (void *)absent;
}

static void fill_table(struct driver_table *table, PFN_cuGetProcAddress_v12000 get_address,
                       cuuint64_t flags)
{
#define LOOK_UP(name, version) table->name = look_up(get_address, #name, version, flags);
    DRIVER_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
}

static void connect_to_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 get_address =
        library != NULL ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (get_address != NULL) {
        get_address = look_up(get_address, "cuGetProcAddress", GET_PROC_ADDRESS_VERSION,
                              CU_GET_PROC_ADDRESS_DEFAULT);
    }
    fill_table(&legacy_table, get_address, CU_GET_PROC_ADDRESS_DEFAULT);
    fill_table(&per_thread_table, get_address, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
}

const struct driver_table *driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, connect_to_driver);
    return sim_per_thread_call ? &per_thread_table : &legacy_table;
}

CUresult client_start(void)
{
    static atomic_bool has_started;
    if (!has_started) {
        TRY(driver()->cuInit(0));
        has_started = true;
    }
    return CUDA_SUCCESS;
}

CUresult client_primary_context(int device, CUcontext *context)
{
    unsigned flags = 0;
    int is_active = 0;
    TRY(client_start());
    TRY(driver()->cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    if (device >= MAX_DEVICES) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    *context = primary_contexts[device];
    if (*context == NULL || !is_active) {
        TRY(driver()->cuDevicePrimaryCtxRetain(context, device));
        primary_contexts[device] = *context;
    }
    return CUDA_SUCCESS;
}

CUresult client_select_device(int device)
{
    CUcontext context = NULL;
    TRY(client_primary_context(device, &context));
    selected_device = device;
    return driver()->cuCtxSetCurrent(context);
}

static bool lacks_context(CUresult result)
{
    return result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult client_device(int *device)
{
    TRY(client_start());
    CUresult result = driver()->cuCtxGetDevice(device);
    if (lacks_context(result)) {
        *device = selected_device;
        return CUDA_SUCCESS;
    }
    return result;
}

CUresult client_bind_context(void)
{
    CUdevice device = 0;
    TRY(client_start());
    CUresult result = driver()->cuCtxGetDevice(&device);
    return lacks_context(result) ? client_select_device(selected_device) : result;
}
