/* Makes each step's CUDA call. */
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "tests/property/kernels.h"
#include "tests/property/program.h"
#include "tests/scenarios/scenario.h"

enum {
    WORD = sizeof(uint32_t),
    BYTES = WORDS * WORD,
    PITCH = ROW_WORDS * WORD
};

static cudaStream_t streams[DEVICES][ROLES];
static cudaEvent_t events[EVENTS];
static uint32_t *buffers[BUFFERS];
static uint32_t pageable[WORDS];
static size_t page_words;

static void create_stream(struct stream stream)
{
    unsigned flags = stream.role >= NON_BLOCKING_1 ? cudaStreamNonBlocking : cudaStreamDefault;
    CHECK(cudaStreamCreateWithFlags(&streams[stream.device][stream.role], flags));
}

static void create_event(int event)
{
    CHECK(cudaSetDevice(event / EVENTS_PER_DEVICE));
    CHECK(cudaEventCreateWithFlags(&events[event], cudaEventDisableTiming));
}

/* The buffer is the last bytes of a page, which is mapped twice in a row. */
static uint32_t *map_buffer(const CUmemAccessDesc *access)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = access[device_of_buffer(MAPPED)].location};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr page = 0;
    size_t size = 0;
    CHECK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&page, 2 * size, 0, 0, 0));
    CHECK(cuMemCreate(&handle, size, &properties, 0));
    CHECK(cuMemMap(page, size, 0, handle, 0));
    CHECK(cuMemMap(page + size, size, 0, handle, 0));
    CHECK(cuMemSetAccess(page, 2 * size, access, DEVICES));
    page_words = size / WORD;
    return (uint32_t *)(page + size - BYTES);
}

void open_devices(void)
{
    CUmemAccessDesc access[DEVICES];
    for (int device = 0; device < DEVICES; device++) {
        access[device] = (CUmemAccessDesc){{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
                                           CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    for (int device = 0; device < DEVICES; device++) {
        CHECK(cudaSetDevice(device));
        CHECK(cudaDeviceEnablePeerAccess(1 - device, 0));
        streams[device][LEGACY] = cudaStreamLegacy;
        streams[device][OWN_OF_MAIN_THREAD] = cudaStreamPerThread;
        streams[device][OWN_OF_SECOND_THREAD] = cudaStreamPerThread;
        for (enum role role = BLOCKING_1; role < ROLES; role++) {
            create_stream((struct stream){device, role});
        }
        /* A pool that keeps its memory turns a late use into wrong data, and not into a fault. */
        CUmemoryPool pool = NULL;
        cuuint64_t everything = UINT64_MAX;
        CHECK(cuDeviceGetDefaultMemPool(&pool, device));
        CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything));
        CHECK(cuMemPoolSetAccess(pool, access, DEVICES));
    }
    for (int event = 0; event < EVENTS; event++) {
        create_event(event);
    }
    static const enum buffer PLAIN[] = {NEAR_1, NEAR_2, FAR};
    for (size_t i = 0; i < sizeof(PLAIN) / sizeof(PLAIN[0]); i++) {
        CHECK(cudaSetDevice(device_of_buffer(PLAIN[i])));
        CHECK(cudaMalloc((void **)&buffers[PLAIN[i]], BYTES));
    }
    CHECK(cudaHostAlloc((void **)&buffers[PINNED], BYTES, cudaHostAllocPortable));
    buffers[MAPPED] = map_buffer(access);
    buffers[PAGEABLE] = pageable;
}

static void wait_for_devices(void)
{
    for (int device = 0; device < DEVICES; device++) {
        CHECK(cudaSetDevice(device));
        CHECK(cudaDeviceSynchronize());
    }
}

void reset_memory(void)
{
    for (enum buffer buffer = 0; buffer < BUFFERS; buffer++) {
        uint32_t words[WORDS];
        for (uint32_t i = 0; i < WORDS; i++) {
            words[i] = buffer * WORDS + i;
        }
        if (buffer != POOLED) {
            CHECK(cudaMemcpy(buffers[buffer], words, BYTES, cudaMemcpyDefault));
        }
    }
    wait_for_devices();
}

/* FNV-1a, a word at a time. */
uint64_t finish_and_hash_memory(void)
{
    static const uint64_t PRIME = 0x100000001b3U;
    uint64_t hash = 0;
    wait_for_devices();
    for (enum buffer buffer = 0; buffer < BUFFERS; buffer++) {
        uint32_t words[WORDS] = {0};
        if (buffers[buffer] != NULL) {
            CHECK(cudaMemcpy(words, buffers[buffer], BYTES, cudaMemcpyDefault));
        }
        for (int i = 0; i < WORDS; i++) {
            hash = (hash ^ words[i]) * PRIME;
        }
    }
    CHECK(cudaFree(buffers[POOLED]));
    buffers[POOLED] = NULL;
    return hash;
}

static uint32_t *address_of(struct region region)
{
    bool takes_second_mapping = region.buffer == MAPPED && region.width % 2 == 0;
    return buffers[region.buffer] + region.first + (takes_second_mapping ? page_words : 0);
}

static bool is_between_devices(const struct step *step)
{
    static const uint32_t PLAIN = 1U << NEAR_1 | 1U << NEAR_2 | 1U << FAR;
    enum buffer source = step->source.buffer;
    enum buffer target = step->target.buffer;
    return (PLAIN >> source & PLAIN >> target & 1) &&
           device_of_buffer(source) != device_of_buffer(target);
}

static cudaError_t copy(const struct step *step, cudaStream_t stream)
{
    void *to = address_of(step->target);
    const void *from = address_of(step->source);
    size_t width = (size_t)step->target.width * WORD;
    size_t rows = step->target.rows;
    if (rows > 1) {
        return step->is_sync_form
                   ? cudaMemcpy2D(to, PITCH, from, PITCH, width, rows, cudaMemcpyDefault)
                   : cudaMemcpy2DAsync(to, PITCH, from, PITCH, width, rows, cudaMemcpyDefault,
                                       stream);
    }
    if (step->is_sync_form) {
        return cudaMemcpy(to, from, width, cudaMemcpyDefault);
    }
    if (is_between_devices(step)) {
        return cudaMemcpyPeerAsync(to, device_of_buffer(step->target.buffer), from,
                                   device_of_buffer(step->source.buffer), width, stream);
    }
    return cudaMemcpyAsync(to, from, width, cudaMemcpyDefault, stream);
}

static cudaError_t copy_rows_as_batch(const struct step *step, cudaStream_t stream)
{
    void *to[ROW_WORDS];
    const void *from[ROW_WORDS];
    size_t sizes[ROW_WORDS];
    for (size_t row = 0; row < (size_t)step->target.rows; row++) {
        to[row] = address_of(step->target) + row * ROW_WORDS;
        from[row] = address_of(step->source) + row * ROW_WORDS;
        sizes[row] = (size_t)step->target.width * WORD;
    }
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    size_t first = 0;
    return cudaMemcpyBatchAsync(to, from, sizes, step->target.rows, &attributes, &first, 1, stream);
}

static cudaError_t set(const struct step *step, int value, cudaStream_t stream)
{
    void *to = address_of(step->target);
    size_t width = (size_t)step->target.width * WORD;
    size_t rows = step->target.rows;
    if (rows > 1) {
        return step->is_sync_form ? cudaMemset2D(to, PITCH, value, width, rows)
                                  : cudaMemset2DAsync(to, PITCH, value, width, rows, stream);
    }
    return step->is_sync_form ? cudaMemset(to, value, width)
                              : cudaMemsetAsync(to, value, width, stream);
}

static cudaError_t launch(const struct step *step, int index, cudaStream_t stream)
{
    const uint32_t *in = address_of(step->source);
    uint32_t *out = address_of(step->target);
    int count = step->target.width;
    void *arguments[] = {&in, &out, &count};
    return cudaLaunchKernel(kernel_of_step(index), (dim3){1, 1, 1}, (dim3){count, 1, 1}, arguments,
                            0, stream);
}

static cudaError_t free_pooled(const struct step *step, cudaStream_t stream)
{
    void *pooled = buffers[POOLED];
    buffers[POOLED] = NULL;
    return step->is_sync_form ? cudaFree(pooled) : cudaFreeAsync(pooled, stream);
}

static cudaError_t query(struct step *step, cudaStream_t stream)
{
    cudaError_t status = cudaSuccess;
    do {
        status = step->kind == QUERY_EVENT ? cudaEventQuery(events[step->event])
                                           : cudaStreamQuery(stream);
    } while (step->polls && status == cudaErrorNotReady);
    step->succeeded = status == cudaSuccess;
    return status == cudaErrorNotReady ? cudaSuccess : status;
}

void perform(struct step *step, int index)
{
    cudaStream_t stream = streams[step->stream.device][step->stream.role];
    CHECK(cudaSetDevice(step->stream.device));
    switch (step->kind) {
    case COPY:
        CHECK(copy(step, stream));
        break;
    case BATCH_COPY:
        CHECK(copy_rows_as_batch(step, stream));
        break;
    case MEMSET:
        CHECK(set(step, index + 1, stream));
        break;
    case KERNEL:
        CHECK(launch(step, index, stream));
        break;
    case ALLOCATE:
        CHECK(cudaMallocAsync((void **)&buffers[POOLED], BYTES, stream));
        break;
    case FREE:
        CHECK(free_pooled(step, stream));
        break;
    case RECORD:
        CHECK(cudaEventRecord(events[step->event], stream));
        break;
    case WAIT:
        CHECK(cudaStreamWaitEvent(stream, events[step->event], 0));
        break;
    case SYNC_EVENT:
        CHECK(cudaEventSynchronize(events[step->event]));
        break;
    case SYNC_STREAM:
        CHECK(cudaStreamSynchronize(stream));
        break;
    case SYNC_DEVICE:
        CHECK(cudaDeviceSynchronize());
        break;
    case QUERY_EVENT:
    case QUERY_STREAM:
        CHECK(query(step, stream));
        break;
    case REPLACE_EVENT:
        CHECK(cudaEventDestroy(events[step->event]));
        create_event(step->event);
        break;
    case REPLACE_STREAM:
        CHECK(cudaStreamDestroy(stream));
        create_stream(step->stream);
        break;
    }
}
