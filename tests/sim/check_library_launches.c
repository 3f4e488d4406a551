/* What cuBLAS, cuDNN and NCCL ask of the driver, as its call log shows it. */
#include "tests/sim/fixture.h"

#include <cublas_v2.h>
#include <cudnn.h>
#include <math.h>
#include <nccl.h>
#include <stdio.h>
#include <string.h>

enum {
    SHALLOW = 2,
    DEEP = 64,
    WORKSPACE_WORDS = 16,
    TEXT_SIZE = 256,
};

static const float ONE = 1;
static const float ZERO = 0;

static int calls;

static void begin(void)
{
    calls = watch_log("SIM_CALL_LOG");
    start("lazy");
}

#define EXPECT_CALLS(...) expect_calls((const char *[]){__VA_ARGS__, NULL})

/* The log holds these, in this order. */
static void expect_calls(const char *const *parts)
{
    const char *rest = text_of(calls);
    for (; *parts != NULL; parts++) {
        rest = strstr(rest, *parts);
        ck_assert_msg(rest != NULL, "no '%s' in its place", *parts);
        rest += strlen(*parts);
    }
}

static void *new_floats(size_t count, float value)
{
    float values[DEEP];
    for (size_t i = 0; i < count; i++) {
        values[i] = value;
    }
    return (void *)upload(values, count * sizeof *values);
}

static float read_float(const void *address)
{
    float value = 0;
    download(&value, (CUdeviceptr)address, sizeof value);
    return value;
}

static cublasHandle_t new_handle(void *workspace)
{
    cublasHandle_t handle = NULL;
    OK(cublasCreate(&handle));
    OK(cublasSetWorkspace(handle, workspace, WORKSPACE_WORDS * sizeof(float)));
    return handle;
}

/* A row times itself. */
static void square(cublasHandle_t handle, const void *row, int depth, cudaDataType type, void *c)
{
    OK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, depth, &ONE, row, type, 1, row, type,
                    depth, &ZERO, c, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

static const struct {
    const char *architecture;
    cudaDataType type;
    const char *launch;
} GEMMS[] = {
    {"80", CUDA_R_32F, "cuLaunchKernel stream=1 _ZN7cutlass7Kernel2I"},
    {"90", CUDA_R_32F, "cuLaunchKernelEx stream=1 sm90_xmma_gemm_f32f32"},
    {"90", CUDA_R_16BF, "cuLaunchKernelEx stream=1 nvjet_tst"},
};

START_TEST(a_gemm_loads_and_launches_a_kernel_for_its_device_and_type)
{
    setenv("SIM_ARCH", GEMMS[_i].architecture, 1);
    begin();
    square(new_handle(NULL), new_floats(SHALLOW, 2), SHALLOW, GEMMS[_i].type, new_floats(1, 0));
    EXPECT_CALLS("cuLibraryGetKernel load module", GEMMS[_i].launch);
    ck_assert_ptr_null(strstr(text_of(calls), "cuMemset"));
}

START_TEST(a_gemm_writes_its_workspace_until_the_stream_is_set)
{
    begin();
    void *workspace = new_floats(WORKSPACE_WORDS, NAN);
    void *row = new_floats(SHALLOW, 2);
    void *c = new_floats(1, 0);
    cublasHandle_t handle = new_handle(workspace);
    square(handle, row, SHALLOW, CUDA_R_32F, c);
    EXPECT_CALLS("cuMemsetD8Async", "cuLaunchKernelEx");
    ck_assert_uint_eq(read_word((CUdeviceptr)workspace), 1);

    OK(cuMemsetD32((CUdeviceptr)workspace, 7, 1));
    OK(cublasSetStream(handle, NULL));
    square(handle, row, SHALLOW, CUDA_R_32F, c);
    ck_assert_uint_eq(read_word((CUdeviceptr)workspace), 7);
    ck_assert_float_eq(read_float(c), 8);
}

START_TEST(a_split_gemm_is_two_kernels_and_one_run)
{
    char line[TEXT_SIZE];
    int touches = watch_log("SIM_TOUCH_LOG");
    watch_stderr();
    setenv("SIM_PLANT", "cublasGemmEx:2:0:fp32:inf", 1);
    begin();
    void *workspace = new_floats(WORKSPACE_WORDS, NAN);
    void *row = new_floats(DEEP, 2);
    void *c = new_floats(1, 0);
    cublasHandle_t handle = new_handle(workspace);
    square(handle, row, DEEP, CUDA_R_32F, c);
    EXPECT_CALLS("cuLaunchKernelEx stream=1 sm90_xmma_gemm",
                 "cuLaunchKernel stream=1 _ZN8cublasLt19splitKreduce");
    ck_assert_float_eq(read_float(workspace), 2 * DEEP);
    ck_assert_float_eq(read_float(c), 4 * DEEP);
    snprintf(line, sizeof line, "\"reads\": [[%zu, 256]], \"writes\": [[%zu, 4]]}\n", (size_t)row,
             (size_t)c);
    ck_assert_str_eq(strstr(text_of(touches), "\"reads\""), line);

    square(handle, row, DEEP, CUDA_R_32F, c);
    ck_assert_float_infinite(read_float(c));
}

START_TEST(a_captured_split_gemm_replays)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    size_t nodes = 0;
    begin();
    CUstream stream = new_stream();
    void *row = new_floats(DEEP, 2);
    void *c = new_floats(1, 0);
    cublasHandle_t handle = new_handle(NULL);
    OK(cublasSetStream(handle, stream));
    OK(cublasSetWorkspace(handle, new_floats(WORKSPACE_WORDS, NAN), WORKSPACE_WORDS));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    square(handle, row, DEEP, CUDA_R_32F, c);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    ck_assert_uint_eq(nodes, 2);
    OK(cuGraphInstantiate(&executable, graph, 0));
    ck_assert_float_eq(read_float(c), 0);
    OK(cuGraphLaunch(executable, stream));
    ck_assert_float_eq(read_float(c), 4 * DEEP);
}

START_TEST(a_convolution_launches_a_kernel)
{
    cudnnHandle_t handle = NULL;
    cudnnTensorDescriptor_t tensor = NULL;
    cudnnFilterDescriptor_t filter = NULL;
    cudnnConvolutionDescriptor_t convolution = NULL;
    const int ones[] = {1, 1, 1, 1};
    const int zeros[] = {0, 0};
    begin();
    void *y = new_floats(1, 0);
    OK(cudnnCreate(&handle));
    OK(cudnnCreateTensorDescriptor(&tensor));
    OK(cudnnCreateFilterDescriptor(&filter));
    OK(cudnnCreateConvolutionDescriptor(&convolution));
    OK(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 4, ones, ones));
    OK(cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, ones));
    OK(cudnnSetConvolutionNdDescriptor(convolution, 2, zeros, ones, ones, CUDNN_CROSS_CORRELATION,
                                       CUDNN_DATA_FLOAT));
    OK(cudnnConvolutionForward(handle, &ONE, tensor, new_floats(1, 2), filter, new_floats(1, 3),
                               convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                               new_floats(WORKSPACE_WORDS, 0), WORKSPACE_WORDS * sizeof(float),
                               &ZERO, tensor, y));
    EXPECT_CALLS("cuLibraryGetKernel load module", "cuLaunchKernelEx stream=1 sm90_xmma_fprop");
    ck_assert_float_eq(read_float(y), 6);
}

struct pair {
    ncclComm_t comms[2];
    CUstream streams[2];
    void *values[2];
};

static struct pair new_pair(void)
{
    struct pair pair;
    setenv("SIM_GPUS", "2", 1);
    begin();
    OK(ncclCommInitAll(pair.comms, 2, NULL));
    for (int device = 0; device < 2; device++) {
        start_on(device, "lazy");
        pair.streams[device] = new_stream();
        pair.values[device] = new_floats(1, 1);
    }
    return pair;
}

static void reduce(const struct pair *pair, int device, ncclRedOp_t reduction, CUstream stream)
{
    void *value = pair->values[device];
    OK(ncclAllReduce(value, value, 1, ncclFloat, reduction, pair->comms[device], stream));
}

/* Stream 2 is that of the first device's communicator, and 5 is the test's. */
START_TEST(a_collective_is_a_kernel_chained_through_a_stream_of_nccls)
{
    struct pair pair = new_pair();
    reduce(&pair, 0, ncclSum, pair.streams[0]);
    EXPECT_CALLS("cuEventRecord stream=2", "cuStreamWaitEvent stream=5",
                 "cuLaunchKernelEx stream=5 _Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL",
                 "24ncclDevKernelArgsStorageILm4096EE\n", "cuEventRecord stream=5",
                 "cuStreamWaitEvent stream=2");
    reduce(&pair, 1, ncclSum, pair.streams[1]);
    ck_assert_float_eq(read_float(pair.values[1]), 2);
}

/* Ranks whose collectives changed places would disagree on the reduction. */
START_TEST(collectives_keep_their_order_in_and_out_of_graphs)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    size_t nodes = 0;
    struct pair pair = new_pair();
    CUstream stream = pair.streams[1];
    reduce(&pair, 1, ncclSum, new_stream());
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    reduce(&pair, 1, ncclProd, stream);
    reduce(&pair, 1, ncclProd, stream);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    ck_assert_uint_eq(nodes, 5); /* a wait, and each kernel with a record */
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    reduce(&pair, 1, ncclSum, new_stream());
    const ncclRedOp_t order[] = {ncclSum, ncclProd, ncclProd, ncclSum};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        reduce(&pair, 0, order[i], pair.streams[0]);
    }
    ck_assert_float_eq(read_float(pair.values[1]), 32);
}

START_TEST(a_rank_on_its_own_only_copies)
{
    ncclComm_t comm = NULL;
    begin();
    void *output = new_floats(1, 0);
    OK(ncclCommInitAll(&comm, 1, NULL));
    OK(ncclAllReduce(new_floats(1, 3), output, 1, ncclFloat, ncclSum, comm, NULL));
    ck_assert_float_eq(read_float(output), 3);
    EXPECT_CALLS("cuMemcpyDtoDAsync");
    ck_assert_ptr_null(strstr(text_of(calls), "cuLaunch"));
}

START_TEST(skipping_kernels_leaves_out_products_and_not_collectives)
{
    watch_stderr();
    setenv("SIM_KERNELS", "skip", 1);
    struct pair pair = new_pair();
    square(new_handle(NULL), new_floats(SHALLOW, 2), SHALLOW, CUDA_R_32F, pair.values[1]);
    ck_assert_float_eq(read_float(pair.values[1]), 1);
    reduce(&pair, 0, ncclSum, pair.streams[0]);
    reduce(&pair, 1, ncclSum, pair.streams[1]);
    ck_assert_float_eq(read_float(pair.values[1]), 2);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_gemm_loads_and_launches_a_kernel_for_its_device_and_type, 0,
                        COUNT_OF(GEMMS));
    tcase_add_test(tests, a_gemm_writes_its_workspace_until_the_stream_is_set);
    tcase_add_test(tests, a_split_gemm_is_two_kernels_and_one_run);
    tcase_add_test(tests, a_captured_split_gemm_replays);
    tcase_add_test(tests, a_convolution_launches_a_kernel);
    tcase_add_test(tests, a_collective_is_a_kernel_chained_through_a_stream_of_nccls);
    tcase_add_test(tests, collectives_keep_their_order_in_and_out_of_graphs);
    tcase_add_test(tests, a_rank_on_its_own_only_copies);
    tcase_add_test(tests, skipping_kernels_leaves_out_products_and_not_collectives);
}
