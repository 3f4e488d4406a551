/* Programs whose results, forks and resets the guard must leave as they are. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/scenarios/fixture.h"

enum {
    CHILD_STATUS = 7,
    RESETS = 3,
    SHORT_THREADS = 2000
};

REPEATED(print_results)
{
    for (int i = 0; i < COUNT; i++) {
        pinned[i] = (float)(i - HALF) / SIDE;
    }
    copy(x, pinned, BYTES, stream_a);
    launch_softmax(x, y, SIDE, SIDE, stream_a);
    wait_for(stream_b, stream_a);
    launch_add(y, z, z, COUNT, stream_b);
    launch_divide(z, x, y, COUNT, stream_b);
    const uint32_t *bits = download(y, BYTES, stream_b);
    for (int i = 0; i < COUNT; i++) {
        printf("%08x\n", bits[i]);
    }
}

static void race(void)
{
    copy(x, pinned, BYTES, stream_a);
    copy(y, x, BYTES, stream_b);
}

static void make_nan(void)
{
    launch_fill(x, 0, COUNT, stream_a);
    launch_divide(x, x, y, COUNT, stream_a);
    download(y, BYTES, stream_a);
}

/* The child leaves through exit, which runs the guard's destructor. */
static void fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        exit(CHILD_STATUS);
    }
    EXPECT(waitpid(child, &status, 0) == child);
    EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == CHILD_STATUS);
}

SCENARIO(fork_with_work_pending)
{
    set_up();
    launch_scale(x, z, 2, COUNT, stream_a);
    fork_and_wait();
    make_nan();
}

SCENARIO(fork_before_cuda)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        run_rounds(race);
        return;
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
    exit(WEXITSTATUS(status));
}

/* After a reset, the same addresses and handles come back with nothing pending on them. */
SCENARIO(device_reset)
{
    for (int i = 0; i < RESETS; i++) {
        set_up();
        launch_scale(x, y, 2, COUNT, i % 2 == 0 ? stream_a : stream_b);
        CHECK(cudaDeviceReset());
        pinned = NULL; /* makes the fixture start again */
    }
    set_up();
    make_nan();
}

static void *use_own_stream(void *unused)
{
    CHECK(cudaMemsetAsync(x, 0, BYTES, cudaStreamPerThread));
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    return unused;
}

/* Its last lines on stderr say how much of the heap is in use. */
SCENARIO(many_short_threads)
{
    set_up();
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < SHORT_THREADS; i++) {
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, use_own_stream, NULL) == 0);
        EXPECT(pthread_join(thread, NULL) == 0);
    }
    malloc_stats();
}

SCENARIO(exit_with_work_pending)
{
    set_up();
    launch_scale(x, y, 2, COUNT, stream_a);
}

/* The guard first meets the context in the middle of another stream's capture. */
SCENARIO(first_use_during_capture)
{
    cudaStream_t captured = NULL;
    cudaStream_t other = NULL;
    cudaEvent_t event = NULL;
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(event, other));
    CHECK(cudaStreamEndCapture(captured, &graph));
    set_up();
    make_nan();
}
