/* What the interposer assumes of the driver's lookups, handles and blocking calls. */
#include <stdio.h>
#include <string.h>

#include "common/loader/driver.h"
#include "tests/gpu/device.h"

enum {
    FIRST_CUDA_12 = 12000,
    FIRST_WITH_GREEN_CONTEXTS = 12040,
    LAST_CUDA_12 = 12090,
    STREAMS_PER_CONTEXT = 8,
    CONTEXT_ROUNDS = 2,
    MAX_IDS = 64,
    OLD_BYTE = 1,
    NEW_BYTE = 2,
};

extern const unsigned char scan_image[];
static const char KERNEL_NAME[] = "guard_scan_few";

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *function = NULL;
    CUdriverProcAddressQueryResult outcome;
    OK(cuGetProcAddress(name, &function, version, flags, &outcome));
    REQUIRE(function != NULL, "%s is missing at version %d", name, version);
    return function;
}

/* The guard asks at the version that brought an ABI, and swaps the job's answer if it is equal. */
static void equal_abis_give_equal_pointers(void)
{
    static const struct {
        const char *name;
        int legacy_version;
        int per_thread_version;
    } FUNCTIONS[] = {
        {"cuLaunchKernel", 4000, 7000},        {"cuLaunchKernelEx", 11060, 11060},
        {"cuGraphLaunch", 10000, 10000},       {"cuMemcpyAsync", 4000, 7000},
        {"cuMemcpyHtoD", 3020, 7000},          {"cuMemcpyDtoHAsync", 3020, 7000},
        {"cuMemcpy2DAsync", 3020, 7000},       {"cuMemsetD8Async", 3020, 7000},
        {"cuMemAllocAsync", 11020, 11020},     {"cuEventRecord", 2000, 7000},
        {"cuStreamWaitEvent", 3020, 7000},     {"cuStreamSynchronize", 2000, 7000},
        {"cuStreamWaitValue32", 11070, 11070}, {"cuStreamQuery", 2000, 7000},
    };
    const cuuint64_t legacy = CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    int newest = 0;
    OK(cuDriverGetVersion(&newest));
    const int job_versions[] = {FIRST_CUDA_12, (int)min_u64(newest, LAST_CUDA_12), newest};

    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        const char *name = FUNCTIONS[i].name;
        void *plain = look_up(name, FUNCTIONS[i].legacy_version, legacy);
        void *own_stream = look_up(name, FUNCTIONS[i].per_thread_version, per_thread);
        REQUIRE(plain != own_stream, "%s is one function for both default streams", name);
        for (size_t j = 0; j < COUNT_OF(job_versions); j++) {
            int version = job_versions[j];
            REQUIRE(look_up(name, version, legacy) == plain &&
                        look_up(name, version, CU_GET_PROC_ADDRESS_DEFAULT) == plain &&
                        look_up(name, version, per_thread) == own_stream,
                    "%s is another function at version %d", name, version);
        }
    }
    printf("%zu functions, asked for at up to version %d\n", COUNT_OF(FUNCTIONS), newest);
}

static void load_kernel(CUkernel *kernel, CUfunction *function)
{
    CUlibrary library = NULL;
    start_device(0);
    if (!driver_is_loaded() || driver.cuKernelGetParamInfo == NULL) {
        probe_skip("needs a driver for CUDA 12.4");
    }
    OK(cuLibraryLoadData(&library, scan_image, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(kernel, library, KERNEL_NAME));
    OK(cuKernelGetFunction(function, *kernel));
}

static CUresult ask_name(void *handle, bool as_kernel, const char **name)
{
    return as_kernel ? driver.cuKernelGetName(name, handle) : driver.cuFuncGetName(name, handle);
}

static CUresult ask_parameter(void *handle, bool as_kernel, size_t index)
{
    size_t offset = 0;
    size_t size = 0;
    return as_kernel ? driver.cuKernelGetParamInfo(handle, index, &offset, &size)
                     : driver.cuFuncGetParamInfo(handle, index, &offset, &size);
}

static void expect_description(void *handle, bool as_kernel)
{
    const char *name = NULL;
    OK(ask_name(handle, as_kernel, &name));
    REQUIRE(name != NULL && strcmp(name, KERNEL_NAME) == 0, "the kernel was given a wrong name");
    OK(ask_parameter(handle, as_kernel, 0));
    CUresult past_the_end = ask_parameter(handle, as_kernel, 1);
    REQUIRE(past_the_end == CUDA_ERROR_INVALID_VALUE, "cu%sGetParamInfo past the end gave %d",
            as_kernel ? "Kernel" : "Func", past_the_end);
}

static void parameters_end_with_invalid_value(void)
{
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    load_kernel(&kernel, &function);
    expect_description(kernel, true);
    expect_description(function, false);
}

/* A driver that takes either kind of handle suits the guard too, if all its answers are right. */
static CUresult ask_as_wrong_kind(void *handle, bool as_kernel)
{
    const char *name = NULL;
    CUresult status = ask_name(handle, as_kernel, &name);
    if (status == CUDA_SUCCESS) {
        expect_description(handle, as_kernel);
    }
    expect_description(handle, !as_kernel);
    OK(cuCtxSynchronize());
    return status;
}

static void a_handle_of_the_wrong_kind_fails_cleanly(void)
{
    CUkernel kernel = NULL;
    CUfunction function = NULL;
    load_kernel(&kernel, &function);
    CUresult of_kernel = ask_as_wrong_kind(kernel, false);
    CUresult of_function = ask_as_wrong_kind(function, true);
    printf("cuFuncGetName(kernel) gives %d, cuKernelGetName(function) %d\n", of_kernel,
           of_function);
}

struct ids {
    const char *what;
    size_t count;
    unsigned long long seen[MAX_IDS];
};

static void expect_new_id(struct ids *ids, unsigned long long id)
{
    for (size_t i = 0; i < ids->count; i++) {
        REQUIRE(ids->seen[i] != id, "%s id %llu came back", ids->what, id);
    }
    ids->seen[ids->count++] = id;
}

static void note_ids(CUcontext context, struct ids *contexts, struct ids *streams)
{
    unsigned long long id = 0;
    OK(cuCtxGetId(context, &id));
    expect_new_id(contexts, id);
    for (int i = 0; i < STREAMS_PER_CONTEXT; i++) {
        CUstream stream = new_stream();
        OK(cuStreamGetId(stream, &id));
        expect_new_id(streams, id);
        OK(cuStreamDestroy(stream));
    }
}

static CUcontext new_context(void)
{
    CUcontext context = NULL;
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&context, NULL, 0, 0));
#else
    OK(cuCtxCreate(&context, 0, 0));
#endif
    return context;
}

static void ids_are_never_reused(void)
{
    struct ids contexts = {.what = "context"};
    struct ids streams = {.what = "stream"};
    for (int round = 0; round < CONTEXT_ROUNDS; round++) {
        note_ids(start_device(0), &contexts, &streams);
        OK(cuDevicePrimaryCtxReset(0));
    }
    for (int round = 0; round < CONTEXT_ROUNDS; round++) {
        CUcontext context = new_context();
        note_ids(context, &contexts, &streams);
        OK(cuCtxDestroy(context));
    }
    printf("%zu contexts and %zu streams, reset or destroyed\n", contexts.count, streams.count);
}

static unsigned memory_type_of(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *answer = &type;
    OK(cuPointerGetAttributes(1, &attribute, &answer, address));
    return type;
}

static void pageable_memory_has_no_type(void)
{
    static unsigned char pageable[BUFFER_BYTES];
    void *pinned = NULL;
    start_device(0);
    OK(cuMemAllocHost(&pinned, BUFFER_BYTES));
    unsigned type = memory_type_of((uintptr_t)pageable);
    REQUIRE(type == 0, "pageable memory has type %u", type);
    REQUIRE(memory_type_of((uintptr_t)pinned) == CU_MEMORYTYPE_HOST, "pinned memory is not host");
    REQUIRE(memory_type_of(new_buffer(0)) == CU_MEMORYTYPE_DEVICE, "device memory is not device");
}

static void a_copy_to_pageable_memory_is_done_on_return(void)
{
    unsigned char pageable[BUFFER_BYTES] = {0};
    start_device(0);
    CUstream stream = new_stream();
    CUdeviceptr buffer = new_buffer(NEW_BYTE);
    struct gate *gate = close_gate(stream, SHORT_HOLD_MILLISECONDS);
    OK(cuMemcpyDtoHAsync(pageable, buffer, BUFFER_BYTES, stream));
    REQUIRE(gate_is_open(gate), "the call did not wait for its stream");
    REQUIRE(pageable[BUFFER_BYTES - 1] == NEW_BYTE, "the data had not arrived");
}

static void a_copy_from_pageable_memory_is_staged_on_return(void)
{
    unsigned char pageable[BUFFER_BYTES];
    start_device(0);
    CUstream stream = new_stream();
    CUdeviceptr buffer = new_buffer(0);
    struct gate *gate = close_gate(stream, SHORT_HOLD_MILLISECONDS);
    memset(pageable, OLD_BYTE, BUFFER_BYTES);
    OK(cuMemcpyHtoDAsync(buffer, pageable, BUFFER_BYTES, stream));
    bool has_waited = gate_is_open(gate);
    memset(pageable, NEW_BYTE, BUFFER_BYTES);
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(pageable, buffer, BUFFER_BYTES));
    REQUIRE(memchr(pageable, NEW_BYTE, BUFFER_BYTES) == NULL, "the source was read afterwards");
    printf("the call %s for its stream\n", has_waited ? "waited" : "did not wait");
}

static void freeing_pinned_memory_waits_for_the_device(void)
{
    void *pinned = NULL;
    start_device(0);
    OK(cuMemAllocHost(&pinned, BUFFER_BYTES));
    struct gate *gate = close_gate(new_stream(), SHORT_HOLD_MILLISECONDS);
    OK(cuMemFreeHost(pinned));
    REQUIRE(gate_is_open(gate), "cuMemFreeHost returned while a stream was busy");
}

/* Not linked, so that the other probes load on a driver without green contexts. */
#define DRIVER_FUNCTION(name) ((__typeof__(name) *)look_up(#name, FIRST_WITH_GREEN_CONTEXTS, 0))

/* The guard tells default streams apart by their context's id. */
static void a_green_context_has_an_id_of_its_own(void)
{
    CUcontext primary = start_device(0);
    CUdevResource multiprocessors;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    CUcontext converted = NULL;
    unsigned long long primary_id = 0;
    unsigned long long green_id = 0;
    if (!driver_is_loaded() || driver.cuStreamGetCtx_v2 == NULL) {
        probe_skip("the driver is older than CUDA 12.5");
    }
    OK(DRIVER_FUNCTION(cuDeviceGetDevResource)(0, &multiprocessors, CU_DEV_RESOURCE_TYPE_SM));
    OK(DRIVER_FUNCTION(cuDevResourceGenerateDesc)(&description, &multiprocessors, 1));
    OK(DRIVER_FUNCTION(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(driver.cuCtxFromGreenCtx(&converted, green));
    OK(cuCtxGetId(primary, &primary_id));
    OK(cuCtxPushCurrent(converted));
    OK(cuCtxGetId(NULL, &green_id));
    REQUIRE(green_id != primary_id, "both contexts have the id %llu", green_id);

    CUcontext its_primary = NULL;
    CUgreenCtx its_green = NULL;
    OK(driver.cuStreamGetCtx_v2(CU_STREAM_LEGACY, &its_primary, &its_green));
    REQUIRE(its_primary == primary && its_green == green, "its default stream names others");
}

const struct probe PROBES[] = {
    PROBE(equal_abis_give_equal_pointers),
    PROBE(parameters_end_with_invalid_value),
    PROBE(a_handle_of_the_wrong_kind_fails_cleanly),
    PROBE(ids_are_never_reused),
    PROBE(a_green_context_has_an_id_of_its_own),
    PROBE(pageable_memory_has_no_type),
    PROBE(a_copy_to_pageable_memory_is_done_on_return),
    PROBE(a_copy_from_pageable_memory_is_staged_on_return),
    PROBE(freeing_pinned_memory_waits_for_the_device),
    {NULL, NULL},
};
