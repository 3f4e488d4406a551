/* The less common ways in which CUDA orders work, each left out or misused until it is fixed. */
#include <cuda.h>
#include <dlfcn.h>
#include <semaphore.h>

#include "tests/scenarios/fixture.h"

/* These programs link the runtime alone. */
#define FROM_DRIVER(function, symbol) \
    ((__typeof__(function) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol))
#define DRIVER(function) FROM_DRIVER(function, #function)

static void produce(void)
{
    copy(x, pinned, BYTES, stream_a);
}

static void consume(void)
{
    copy(y, x, BYTES, stream_b);
}

REPEATED(event_recorded_again_before_the_wait)
{
    produce();
    cudaEvent_t event = record_event(stream_a);
    CHECK(cudaEventRecord(event, is_fixed() ? stream_a : stream_c));
    CHECK(cudaStreamWaitEvent(stream_b, event, 0));
    consume();
}

REPEATED(new_event_with_an_old_handle)
{
    produce();
    cudaEvent_t event = record_event(stream_a);
    CHECK(cudaEventDestroy(event));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    if (is_fixed()) {
        CHECK(cudaEventRecord(event, stream_a));
    }
    CHECK(cudaStreamWaitEvent(stream_b, event, 0));
    consume();
}

REPEATED(new_stream_with_an_old_handle)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    copy(x, pinned, BYTES, stream);
    if (is_fixed()) {
        CHECK(cudaStreamSynchronize(stream));
    }
    CHECK(cudaStreamDestroy(stream));
    copy(y, x, BYTES, new_stream(cudaStreamNonBlocking));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void between_blocking_streams(void (*act_in)(cudaStream_t stream))
{
    copy(x, pinned, BYTES, new_stream(cudaStreamDefault));
    act_in(is_fixed() ? cudaStreamLegacy : stream_c);
    copy(y, x, BYTES, cudaStreamPerThread);
}

static void wait_for_nothing(cudaStream_t stream)
{
    cudaEvent_t never_recorded = NULL;
    CHECK(cudaEventCreate(&never_recorded));
    CHECK(cudaStreamWaitEvent(stream, never_recorded, 0));
}

static void write_a_word(cudaStream_t stream)
{
    CHECK(
        FROM_DRIVER(cuStreamWriteValue32, "cuStreamWriteValue32_v2")(stream, (CUdeviceptr)z, 0, 0));
}

static void call_the_host(cudaStream_t stream)
{
    CHECK(cudaLaunchHostFunc(stream, do_nothing, NULL));
}

REPEATED(empty_wait_as_barrier)
{
    between_blocking_streams(wait_for_nothing);
}

REPEATED(word_as_barrier)
{
    between_blocking_streams(write_a_word);
}

REPEATED(host_function_as_barrier)
{
    between_blocking_streams(call_the_host);
}

static sem_t may_run;
static sem_t has_run;

static void take(void *semaphore)
{
    CHECK(sem_wait(semaphore));
}

static void post(void *semaphore)
{
    CHECK(sem_post(semaphore));
}

static void post_as_callback(cudaStream_t stream, cudaError_t status, void *semaphore)
{
    EXPECT(stream == stream_a && status == cudaSuccess);
    post(semaphore);
}

/* The first function holds the stream back, so the second cannot have run by luck. */
REPEATED(host_function_not_awaited)
{
    CHECK(sem_init(&may_run, 0, 0));
    CHECK(sem_init(&has_run, 0, 0));
    CHECK(cudaLaunchHostFunc(stream_a, take, &may_run));
    produce();
    CHECK(cudaStreamAddCallback(stream_a, post_as_callback, &has_run, 0));
    if (is_fixed()) {
        post(&may_run);
        /* The query is for a device that works only when it is asked to. It cannot succeed. */
        CHECK(cudaLaunchHostFunc(stream_a, take, &may_run));
        while (sem_trywait(&has_run) != 0) {
            EXPECT(cudaStreamQuery(stream_a) == cudaErrorNotReady);
        }
    }
    consume();
    post(&may_run);
}

REPEATED(polled_elapsed_time)
{
    cudaEvent_t start = NULL;
    cudaEvent_t end = NULL;
    float milliseconds = 0;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(start, stream_a));
    produce();
    CHECK(cudaEventRecord(end, stream_a));
    while (cudaEventElapsedTime(&milliseconds, start, is_fixed() ? end : start) != cudaSuccess) {
        cudaGetLastError();
    }
    consume();
}

REPEATED(batch_source_overwritten)
{
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder =
                                                  is_fixed() ? cudaMemcpySrcAccessOrderDuringApiCall
                                                             : cudaMemcpySrcAccessOrderStream};
    size_t size = BYTES;
    size_t first = 0;
#if CUDART_VERSION >= 13000
    CHECK(cudaMemcpyBatchAsync((void **)&x, (const void **)&pinned, &size, 1, &attributes, &first,
                               1, stream_a));
#else
    size_t failed = 0;
    CHECK(cudaMemcpyBatchAsync((void **)&x, (void **)&pinned, &size, 1, &attributes, &first, 1,
                               &failed, stream_a));
#endif
    copy(pinned, y, BYTES, stream_b);
}

/* The pool keeps what is freed, so that the faulty forms get wrong data and no fault. */
static void *allocate_in(cudaStream_t stream)
{
    cudaMemPool_t pool = NULL;
    cuuint64_t everything = UINT64_MAX;
    void *buffer = NULL;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    CHECK(cudaMallocFromPoolAsync(&buffer, BYTES, pool, stream));
    return buffer;
}

REPEATED(use_before_allocation)
{
    void *buffer = allocate_in(stream_a);
    wait_if_fixed(stream_b, stream_a);
    copy(buffer, x, BYTES, stream_b);
}

static void *buffer_in_use_on_b(void)
{
    void *buffer = allocate_in(stream_a);
    wait_for(stream_b, stream_a);
    copy(buffer, x, BYTES, stream_b);
    return buffer;
}

REPEATED(free_during_use)
{
    void *buffer = buffer_in_use_on_b();
    wait_if_fixed(stream_a, stream_b);
    CHECK(cudaFreeAsync(buffer, stream_a));
}

REPEATED(host_frees_during_use)
{
    void *buffer = buffer_in_use_on_b();
    CHECK(cudaStreamSynchronize(is_fixed() ? stream_b : stream_a));
    CHECK(cudaFree(buffer));
}

REPEATED(use_after_free)
{
    void *buffer = allocate_in(stream_a);
    if (!is_fixed()) {
        CHECK(cudaFreeAsync(buffer, stream_a));
    }
    copy(buffer, x, BYTES, stream_a);
}

static CUdeviceptr map_two_pages(size_t *page, bool are_one_memory)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    CHECK(
        DRIVER(cuMemGetAllocationGranularity)(page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(DRIVER(cuMemAddressReserve)(&base, 2 * *page, 0, 0, 0));
    CUmemGenericAllocationHandle handle = 0;
    CHECK(DRIVER(cuMemCreate)(&handle, *page, &properties, 0));
    CHECK(DRIVER(cuMemMap)(base, *page, 0, handle, 0));
    if (!are_one_memory) {
        CHECK(DRIVER(cuMemRelease)(handle));
        CHECK(DRIVER(cuMemCreate)(&handle, *page, &properties, 0));
    }
    CHECK(DRIVER(cuMemMap)(base + *page, *page, 0, handle, 0));
    CHECK(DRIVER(cuMemRelease)(handle));
    CHECK(DRIVER(cuMemSetAccess)(base, 2 * *page, &access, 1));
    return base;
}

REPEATED(copy_across_mappings_then_refused_unmap)
{
    size_t page = 0;
    CUdeviceptr base = map_two_pages(&page, false);
    copy((void *)(base + page - BYTES / 2), pinned, BYTES, stream_a);
    EXPECT(DRIVER(cuMemUnmap)(base + page, BYTES) != CUDA_SUCCESS);
    wait_if_fixed(stream_b, stream_a);
    copy(y, (void *)(base + page), BYTES / 2, stream_b);
    CHECK(cudaDeviceSynchronize());
    EXPECT(!is_fixed() || *(const float *)download(y, BYTES, stream_b) == 1);
    CHECK(DRIVER(cuMemUnmap)(base, 2 * page));
    CHECK(DRIVER(cuMemAddressFree)(base, 2 * page));
}

REPEATED(copy_through_a_second_mapping)
{
    size_t page = 0;
    CUdeviceptr base = map_two_pages(&page, !is_fixed());
    copy((void *)base, pinned, BYTES, stream_a);
    copy(y, (void *)(base + page), BYTES, stream_b);
}

REPEATED(download_then_refused_free)
{
    copy(pinned, x, BYTES, stream_a);
    EXPECT(cudaFree(pinned) != cudaSuccess && cudaGetLastError() != cudaSuccess);
    EXPECT(cudaFreeAsync(pinned, stream_c) != cudaSuccess && cudaGetLastError() != cudaSuccess);
    EXPECT(cudaHostUnregister(pinned) != cudaSuccess && cudaGetLastError() != cudaSuccess);
    wait_if_fixed(stream_b, stream_a);
    copy(y, pinned, BYTES, stream_b);
}
