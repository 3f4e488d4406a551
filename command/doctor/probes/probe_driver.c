#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/doctor/probes/probes.h"
#include "common/base/text.h"
#include "common/guard.h"

enum {
    ERROR_SIZE = 1024,
    GPU_NAME_SIZE = 256,
    SCANNED_COUNT = 1024
};

void probe_fail(int code, const char *format, ...)
{
    struct text error = TEXT_OF_SIZE(ERROR_SIZE);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&error, format, arguments);
    va_end(arguments);
    tell_facts("{s:o,s:i}", "error", json_from_bytes(error.bytes), "code", code);
    _exit(EXIT_FAILURE);
}

void probe_open(const char *library, const char *function, const char *fact)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_GLOBAL);
    void *address = handle != NULL ? dlsym(handle, function) : NULL;
    Dl_info place;
    if (address == NULL || dladdr(address, &place) == 0) {
        probe_fail(0, "%s", dlerror());
    }
    tell_facts("{s:o}", fact, json_from_bytes(place.dli_fname));
}

void *probe_function(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (function == NULL) {
        probe_fail(0, "the library has no function %s", name);
    }
    return function;
}

void probe_require(const char *name, CUresult result)
{
    const char *error = NULL;
    if (result == CUDA_SUCCESS) {
        return;
    }
    if (PROBED(cuGetErrorName)(result, &error) != CUDA_SUCCESS || error == NULL) {
        error = "error";
    }
    probe_fail((int)result, "%s gave %s (%d)", name, error, (int)result);
}

void probe_use_gpu(int index)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    CALL_DRIVER(cuDeviceGet, &device, index);
    CALL_DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    CALL_DRIVER(cuCtxSetCurrent, context);
}

static json_t *describe_gpu(int index)
{
    CUdevice device = 0;
    char name[GPU_NAME_SIZE] = "";
    int major = 0;
    int minor = 0;
    CALL_DRIVER(cuDeviceGet, &device, index);
    CALL_DRIVER(cuDeviceGetName, name, sizeof(name) - 1, device);
    CALL_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    CALL_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return json_pack("{s:o,s:i,s:i}", "name", json_from_bytes(name), "major", major, "minor",
                     minor);
}

int probe_driver(const char *unused)
{
    (void)unused;
    int version = 0;
    int count = 0;
    probe_open(DRIVER_LIBRARY, "cuInit", "driver_path");
    if (PROBED(cuDriverGetVersion)(&version) == CUDA_SUCCESS) {
        tell_facts("{s:i}", "driver_code", version);
    }
    CALL_DRIVER(cuInit, 0);
    CALL_DRIVER(cuDeviceGetCount, &count);
    if (count == 0) {
        probe_require("cuDeviceGetCount", CUDA_ERROR_NO_DEVICE);
    }
    json_t *gpus = json_array();
    for (int index = 0; index < count; index++) {
        json_array_append_new(gpus, describe_gpu(index));
    }
    tell_facts("{s:o}", "gpus", gpus);
    return EXIT_SUCCESS;
}

static void upload_and_check(const float *values, const char *label)
{
    CUdeviceptr buffer = 0;
    CALL_DRIVER(cuMemAlloc_v2, &buffer, SCANNED_COUNT * sizeof(float));
    CALL_DRIVER(cuMemcpyHtoD_v2, buffer, values, SCANNED_COUNT * sizeof(float));
    guard_check((const void *)buffer, SCANNED_COUNT, GUARD_FLOAT32, NULL, label);
    CALL_DRIVER(cuStreamSynchronize, NULL);
}

int probe_scan(const char *unused)
{
    (void)unused;
    static float values[SCANNED_COUNT];
    probe_open(DRIVER_LIBRARY, "cuInit", "driver_path");
    CALL_DRIVER(cuInit, 0);
    probe_use_gpu(0);
    upload_and_check(values, "clean");
    values[PLANTED_INDEX] = NAN;
    upload_and_check(values, PLANTED_LABEL);
    return EXIT_SUCCESS;
}
