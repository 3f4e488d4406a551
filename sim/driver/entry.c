/* Initialisation, the lock, and the way in: cuGetProcAddress. */
#include "sim/driver/entry_points.h"
#include "sim/driver/memory.h"
#include "sim/driver/schedule.h"

#include <stdatomic.h>
#include <string.h>

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local const char *current_call;
_Thread_local bool is_in_host_function;

static atomic_bool is_usable;
static CUresult init_result;

CUresult driver_enter(const char *call)
{
    if (!is_usable) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    if (is_in_host_function) {
        return CUDA_ERROR_NOT_PERMITTED;
    }
    pthread_mutex_lock(&driver_lock);
    current_call = call;
    return CUDA_SUCCESS;
}

void driver_leave(const CUresult *entered)
{
    if (*entered == CUDA_SUCCESS) {
        pthread_mutex_unlock(&driver_lock);
    }
}

CUresult not_supported(const char *what)
{
    sim_say_unsupported(what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* A child of fork() cannot use its parent's driver. */
static void disable_in_child(void)
{
    is_usable = false;
    init_result = CUDA_ERROR_NOT_INITIALIZED;
    schedule_forget_thread();
}

static void initialise(void)
{
    if (!settings()->are_valid) {
        init_result = CUDA_ERROR_INVALID_VALUE;
    } else if (devices_discover() == 0) {
        init_result = CUDA_ERROR_NO_DEVICE;
    } else {
        init_result = memory_reserve_addresses();
    }
    if (init_result == CUDA_SUCCESS) {
        pthread_atfork(NULL, NULL, disable_in_child);
        is_usable = true;
    }
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(flags == 0);
    pthread_once(&once, initialise);
    return init_result;
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE(version != NULL);
    *version = settings()->driver_version;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **text)
{
    const struct status_name *status = sim_find_status(status_names, (int)error);
    REQUIRE(text != NULL);
    *text = status != NULL ? status->name : NULL;
    return status != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    const struct status_name *status = sim_find_status(status_names, (int)error);
    REQUIRE(text != NULL);
    *text = status != NULL ? status->words : NULL;
    return status != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool is_better(const struct entry_point *entry, const struct entry_point *best)
{
    if (best == NULL) {
        return true;
    }
    if (entry->is_per_thread != best->is_per_thread) {
        return entry->is_per_thread;
    }
    return entry->version > best->version;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *outcome)
{
    REQUIRE(symbol != NULL && function != NULL);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool wants_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    int driver_version = settings()->driver_version;
    *function = NULL;
    REQUIRE(version <= driver_version);
    CUdriverProcAddressQueryResult result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct entry_point *best = NULL;

    for (const struct entry_point *entry = entry_points; entry->base_name != NULL; entry++) {
        if (entry->version > driver_version || (entry->is_per_thread && !wants_per_thread) ||
            strcmp(entry->base_name, symbol) != 0) {
            continue;
        }
        result = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->version <= version && is_better(entry, best)) {
            best = entry;
        }
    }
    *function = best != NULL ? best->function : NULL;
    if (outcome != NULL) {
        *outcome = best != NULL ? CU_GET_PROC_ADDRESS_SUCCESS : result;
    }
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, function, version, flags, NULL));
    return *function != NULL ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    REQUIRE(table != NULL && id != NULL);
    *table = NULL;
    return not_supported("cuGetExportTable, which NVIDIA's own libraries need,");
}
