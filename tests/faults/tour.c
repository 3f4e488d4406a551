/* One job that reaches scans, findings, graphs, GEMMs and collectives, and prints all its results.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <float.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/support.h"
#include "common/guard.h"
#include "tests/faults/points.h"
#include "tests/scenarios/capture.h"
#include "tests/scenarios/convolution.h"
#include "tests/scenarios/gemm.h"
#include "tests/scenarios/world.h"

#pragma weak fault_child_task
#pragma weak fault_join_children

enum {
    HALF_SCALE = 2
};

/* With it goes all of the thread's state that the guard changes for a moment. */
static void print_result(const char *label, const float *buffer, cudaStream_t stream)
{
    uint64_t hash = 0;
    const uint32_t *bits = download(buffer, BYTES, stream);
    for (int i = 0; i < COUNT; i++) {
        hash = hash_mix(hash, bits[i]);
    }
    int device = 0;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    CHECK(cudaGetDevice(&device));
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    printf("%s: %016lx, device %d, mode %d, last error %d\n", label, hash, device, mode,
           cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

static void ordered_work(void)
{
    guard_region_begin("ordered");
    launch_scale(x, y, HALF_SCALE, COUNT, stream_a);
    wait_for(stream_b, stream_a);
    launch_add(x, y, z, COUNT, stream_b);
    CHECK(cudaStreamSynchronize(stream_b));
    copy(y, z, BYTES, NULL);
    CHECK(cudaDeviceSynchronize());
    copy(x, y, BYTES, cudaStreamPerThread);
    print_result("ordered", x, cudaStreamPerThread);
    guard_region_end();
}

/* Both streams write the same bytes, so the result does not depend on who wins. */
static void race(void)
{
    CHECK(cudaMemsetAsync(z, 0, BYTES, stream_a));
    CHECK(cudaMemsetAsync(z, 0, BYTES, stream_b));
    CHECK(cudaDeviceSynchronize());
    print_result("race", z, stream_a);
}

static void make_nan(void)
{
    launch_divide(z, z, y, COUNT, stream_a);
    print_result("nan", y, stream_a);
    CHECK(cudaMemsetAsync(y, 0, BYTES, stream_a));
    CHECK(cudaDeviceSynchronize());
}

static void multiply_and_reduce(void)
{
    multiply_with_cublas((struct product){CUDA_R_32F, SIDE, x, x, y}, stream_c);
    multiply_with_lt((struct product){CUDA_R_32F, SIDE, x, y, z}, stream_c);
    CHECK(ncclGroupStart());
    CHECK(ncclAllReduce(z, z, COUNT, ncclFloat, ncclSum, world().communicator, stream_c));
    CHECK(ncclGroupEnd());
}

/* With no memory at all, the guard cannot add the scans that the executable already has. */
static cudaGraphExec_t update(cudaGraphExec_t executable, cudaGraph_t graph)
{
    cudaGraphExecUpdateResultInfo info;
    if (cudaGraphExecUpdate(executable, graph, &info) == cudaSuccess) {
        return executable;
    }
    EXPECT(getenv("UPDATE_MAY_BE_REFUSED") != NULL);
    EXPECT(cudaGetLastError() == cudaErrorGraphExecUpdateFailure);
    return instantiate(graph);
}

static void use_graph(void)
{
    cudaGraph_t graph = capture(multiply_and_reduce);
    cudaGraphExec_t executable = instantiate(graph);
    replay(executable, stream_a);
    print_result("replay", z, stream_a);
    executable = update(executable, graph);
    printf("%zu nodes\n", node_count(graph));
    launch_fill(x, FLT_MAX, COUNT, stream_a);
    replay(executable, stream_a);
    print_result("overflow", z, stream_a);
    CHECK(cudaGraphExecDestroy(executable));
    executable = instantiate(graph);
    update(executable, graph);
}

/* The stream's context is not the thread's, so the guard has to enter it. */
static void use_second_gpu(void)
{
    cudaStream_t stream = NULL;
    CHECK(cudaSetDevice(1));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaSetDevice(0));
    CHECK(cudaStreamSynchronize(stream));
    float *buffer = new_buffer(BYTES);
    CHECK(cudaMemcpyAsync(buffer, pinned, BYTES, cudaMemcpyDefault, stream));
    print_result("second GPU", buffer, stream);
}

static void tour(void)
{
    set_up();
    ordered_work();
    race();
    make_nan();
    multiply_and_reduce();
    print_result("collective", z, stream_c);
    struct plan plan = make_plan((struct plan_options){.type = CUDNN_DATA_FLOAT}, NULL);
    CHECK(convolve(plan, (struct operands){x, y, z}, stream_a));
    print_result("convolution", z, stream_a);
    use_graph();
    use_second_gpu();
}

SCENARIO(whole_tour)
{
    tour();
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object;
    (void)size;
    ++*(int *)count;
    return 0;
}

/* As a DataLoader's worker may: it frees what it inherited, marks regions and loads libraries. */
static void act_as_worker(void)
{
    int count = 0;
    cudaEventDestroy(NULL);
    cudaFreeHost(pinned);
    guard_region_begin("worker");
    guard_region_end();
    dl_iterate_phdr(count_object, &count);
    EXPECT(count > 0 && dlopen("libresolv.so.2", RTLD_NOW) != NULL);
}

SCENARIO(tour_with_forks)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    CHECK(cudaSetDevice(0));
    fault_child_task = act_as_worker;
    tour();
    printf("%d forks\n", fault_join_children());
}
