/* Jobs that end only if nothing of the guard's waits in the GPU's queues. */
#include <cuda.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/scenarios/capture.h"
#include "tests/scenarios/gemm.h"
#include "tests/scenarios/world.h"

enum {
    /* More than any launch queue holds. */
    FLOOD = 20000,
    POLL_MICROSECONDS = 10000,
    QUIET_POLLS = 50,
    CONTESTED_ROUNDS = 5000,
    NAN_BYTE = 0xff,
    /* Streams that are this far apart, and past the first 1,024, share a lane. */
    SHARED_LANES = 256,
    MERGED_STREAM = 1100
};

static int *flag;
static int *gave_up;

static void spin_on_stream_c(void)
{
    launch_spin(flag, gave_up, x, COUNT, stream_c);
}

/* Each kernel runs once beforehand, since loading its code waits for the device. */
static void set_up_flags(void)
{
    set_up();
    flag = new_buffer(sizeof(int));
    gave_up = new_buffer(sizeof(int));
    launch_raise(flag, stream_c);
    spin_on_stream_c();
    CHECK(cudaMemsetAsync(flag, 0, sizeof(int), stream_c));
    CHECK(cudaMemsetAsync(gave_up, 0, sizeof(int), stream_c));
    CHECK(cudaDeviceSynchronize());
}

static void release_and_check(void)
{
    launch_raise(flag, stream_b);
    CHECK(cudaDeviceSynchronize());
    EXPECT(*(const int *)download(gave_up, sizeof(int), stream_a) == 0);
    EXPECT(first_of(x) == 2);
}

SCENARIO(spinning_kernel_is_released)
{
    set_up_flags();
    spin_on_stream_c();
    if (has_flag("recorded")) {
        record_event(stream_c);
    }
    release_and_check();
}

SCENARIO(spinning_graph_is_released)
{
    set_up_flags();
    replay(capture_executable(spin_on_stream_c), stream_c);
    release_and_check();
}

/* The ranks start two communicators' collectives in opposite order. */
SCENARIO(collectives_cross)
{
    struct world all = world();
    ncclComm_t communicators[] = {all.communicator, split_world(0)};
    float *buffers[] = {x, y};
    cudaStream_t streams[] = {stream_a, stream_b};
    for (int turn = 0; turn < 2; turn++) {
        int i = (turn + all.rank) % 2;
        CHECK(ncclAllReduce(buffers[i], buffers[i], COUNT, ncclFloat, ncclSum, communicators[i],
                            streams[i]));
    }
    wait_for(stream_c, stream_a);
    wait_for(stream_c, stream_b);
    launch_add(x, y, z, COUNT, stream_c);
    EXPECT(*(const float *)download(z, BYTES, stream_c) == 2.0F * (float)all.size);
}

static atomic_int launched;

static void *abort_when_stuck(void *communicator)
{
    for (int quiet = 0, last = 0; quiet < QUIET_POLLS; quiet = launched == last ? quiet + 1 : 0) {
        last = launched;
        usleep(POLL_MICROSECONDS);
    }
    ncclResult_t state = ncclSuccess;
    CHECK(ncclCommGetAsyncError(communicator, &state));
    CHECK(ncclCommAbort(communicator));
    return NULL;
}

/* Rank 1 never arrives. Only the watchdog asks how the collective went, once the queue is full. */
SCENARIO(watchdog_aborts_behind_a_full_queue)
{
    ncclComm_t communicator = split_world(0);
    if (world().rank == 0) {
        ncclResult_t status =
            ncclAllReduce(x, y, COUNT, ncclFloat, ncclSum, communicator, stream_a);
        EXPECT(status == ncclSuccess || status == ncclInProgress);
        usleep(QUIET_POLLS * POLL_MICROSECONDS);
        pthread_t watchdog;
        CHECK(pthread_create(&watchdog, NULL, abort_when_stuck, communicator));
        for (; launched < FLOOD; launched++) {
            launch_fill_labels((int *)z, 0, 1, stream_a);
        }
        CHECK(pthread_join(watchdog, NULL));
    }
    CHECK(settled(ncclAllReduce(z, z, COUNT, ncclInt, ncclSum, world().communicator, stream_b)));
}

static void launch_dependent(void)
{
    float factor = 2;
    int count = COUNT;
    cudaLaunchAttribute attribute = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {{1, 1, 1}, {COUNT, 1, 1}, 0, stream_a, &attribute, 1};
    CHECK(cudaLaunchKernelExC(&config, scale_kernel(), (void *[]){&z, &z, &factor, &count}));
}

/* The division leads the dependent launch only if nothing lies between them. */
SCENARIO(division_before_a_dependent_launch)
{
    set_up();
    launch_divide(x, x, y, COUNT, stream_a);
    if (has_flag("gemm")) {
        multiply_with_cublas((struct product){CUDA_R_32F, SIDE, y, y, z}, stream_a);
    } else if (has_flag("copy")) {
        copy(z, y, BYTES, stream_a);
    } else if (has_flag("collective")) {
        CHECK(ncclAllReduce(y, z, COUNT, ncclFloat, ncclSum, world().communicator, stream_a));
    }
    launch_dependent();
    launch_fill(x, 0, COUNT, stream_a);
    launch_divide(x, x, y, COUNT, stream_a);
    EXPECT(isnan(first_of(y)));
}

SCENARIO(host_opens_a_gate_after_its_wait)
{
    set_up();
    volatile int *gate = NULL;
    CHECK(cudaHostAlloc((void **)&gate, sizeof(*gate), cudaHostAllocMapped));
    *gate = 0;
    launch_fill(x, 1, COUNT, stream_a);
    CHECK(cuStreamWaitValue32(stream_c, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(cudaStreamSynchronize(stream_a));
    *gate = 1;
    CHECK(cudaDeviceSynchronize());
}

static void reduce_x_into(float *out, cudaStream_t stream)
{
    CHECK(settled(ncclAllReduce(x, out, COUNT, ncclFloat, ncclSum, world().communicator, stream)));
}

/* The kernel on the second stream could write anywhere, but the free need not wait for it. */
SCENARIO(free_beside_a_kernel_of_unknown_footprint)
{
    world();
    void *table = new_buffer(sizeof(z));
    copy(table, &z, sizeof(z), stream_a);
    float *out = NULL;
    CHECK(cudaMallocAsync((void **)&out, BYTES, stream_a));
    CHECK(cudaDeviceSynchronize());
    reduce_x_into(out, stream_a);
    wait_for(stream_b, stream_a);
    launch_root_through_integers(table, 1, stream_b);
    CHECK(cudaFreeAsync(out, stream_a));
    CHECK(cudaStreamSynchronize(stream_a));
    CHECK(cudaDeviceSynchronize());
}

/* The guard takes the host's wait to cover the collective, which has yet to overwrite the NaNs. */
SCENARIO(wait_seems_to_cover_a_collective)
{
    static cudaStream_t streams[MERGED_STREAM + SHARED_LANES + 1];
    world();
    bool shares_a_lane = has_flag("lanes");
    for (size_t i = 0; shares_a_lane && i <= MERGED_STREAM + SHARED_LANES; i++) {
        streams[i] = new_stream(cudaStreamNonBlocking);
        CHECK(cudaStreamSynchronize(streams[i]));
    }
    cudaStream_t reducer = shares_a_lane ? streams[MERGED_STREAM] : stream_a;
    cudaStream_t other = shares_a_lane ? streams[MERGED_STREAM + SHARED_LANES] : stream_c;
    CHECK(cudaMemset(y, NAN_BYTE, BYTES));
    CHECK(cudaMemset(z, 0, BYTES));
    CHECK(cudaDeviceSynchronize());
    if (!shares_a_lane) {
        CHECK(cuStreamWaitValue32(other, (CUdeviceptr)z, 0, CU_STREAM_WAIT_VALUE_EQ));
    }
    reduce_x_into(y, reducer);
    CHECK(cudaStreamSynchronize(other));
    EXPECT(isfinite(*(const float *)download(y, BYTES, reducer)));
}

static atomic_bool is_done;

static void *keep_waiting(void *unused)
{
    CHECK(cudaSetDevice(0));
    while (!is_done) {
        CHECK(cudaStreamSynchronize(stream_a));
    }
    return unused;
}

SCENARIO(another_thread_waits_too)
{
    set_up();
    pthread_t waiter;
    CHECK(pthread_create(&waiter, NULL, keep_waiting, NULL));
    for (int i = 0; i < CONTESTED_ROUNDS; i++) {
        float *buffer = NULL;
        CHECK(cudaMallocAsync((void **)&buffer, BYTES, stream_a));
        launch_scale(x, buffer, 1, COUNT, stream_a);
        CHECK(cudaStreamSynchronize(stream_a));
        CHECK(cudaMemsetAsync(buffer, NAN_BYTE, BYTES, stream_a));
        launch_scale(x, buffer, 1, COUNT, stream_a);
        CHECK(cudaStreamSynchronize(stream_a));
        CHECK(cudaFreeAsync(buffer, stream_a));
    }
    is_done = true;
    CHECK(pthread_join(waiter, NULL));
}

SCENARIO(nan_is_read_and_cleared)
{
    set_up();
    launch_fill(x, 0, COUNT, stream_a);
    launch_divide(x, x, y, COUNT, stream_a);
    copy(pinned, y, BYTES, stream_a);
    CHECK(cudaMemsetAsync(y, 0, BYTES, stream_a));
    CHECK(cudaStreamSynchronize(stream_a));
    EXPECT(isnan(pinned[0]));
}

SCENARIO(reset_with_a_scan_held)
{
    set_up();
    launch_fill(x, 1, COUNT, stream_a);
    cudaEvent_t filled = record_event(stream_a);
    while (cudaEventQuery(filled) != cudaSuccess) {
    }
    CHECK(cudaDeviceReset());
    pinned = NULL;
    set_up();
    launch_scale(x, y, 2, COUNT, stream_a);
    EXPECT(first_of(y) == 2);
}
