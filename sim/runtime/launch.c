/* Kernel launches, and questions about kernels. */
#include "sim/runtime/runtime.h"

enum {
    MAX_NESTED_CONFIGURATIONS = 16
};

struct configuration {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    cudaStream_t stream;
};

/* A stack, because the arguments of a <<<>>> call may launch kernels themselves. */
static _Thread_local struct configuration configurations[MAX_NESTED_CONFIGURATIONS];
static _Thread_local int configuration_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    REQUIRE(configuration_count < MAX_NESTED_CONFIGURATIONS);
    configurations[configuration_count++] =
        (struct configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    CHECK(configuration_count > 0 ? cudaSuccess : cudaErrorMissingConfiguration);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

cudaError_t find_function(const void *symbol, CUfunction *function)
{
    CUkernel kernel = NULL;
    cudaError_t error = registry_kernel(symbol, &kernel);
    if (error == cudaErrorInvalidDeviceFunction) {
        kernel = (CUkernel)symbol;
    } else {
        TRY(error);
    }
    CUresult result = driver()->cuKernelGetFunction(function, kernel);
    return result == CUDA_ERROR_INVALID_HANDLE ? cudaErrorInvalidDeviceFunction
                                               : (cudaError_t)result;
}

static bool fits(dim3 size, CUdevice_attribute limit_of_x, int device)
{
    unsigned lengths[] = {size.x, size.y, size.z};
    for (unsigned axis = 0; axis < COUNT_OF(lengths); axis++) {
        int limit = 0;
        driver()->cuDeviceGetAttribute(&limit, limit_of_x + axis, device);
        if (lengths[axis] == 0 || lengths[axis] > (unsigned)limit) {
            return false;
        }
    }
    return true;
}

/* The driver calls a bad shape an invalid value; the runtime has a code of its own. */
static cudaError_t finish_launch(CUresult result, dim3 grid, dim3 block)
{
    int device = 0;
    int max_threads = 0;
    if (result == CUDA_ERROR_INVALID_VALUE && client_device(&device) == CUDA_SUCCESS) {
        driver()->cuDeviceGetAttribute(&max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                       device);
        if (!fits(grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device) ||
            !fits(block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, device) ||
            block.x * block.y * block.z > (unsigned)max_threads) {
            return runtime_finish(cudaErrorInvalidConfiguration);
        }
    }
    return runtime_finish(result);
}

cudaError_t cudaLaunchKernel(const void *symbol, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    REQUIRE(shared_bytes <= UINT32_MAX);
    CUresult result =
        driver()->cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                 (unsigned)shared_bytes, stream, arguments, NULL);
    return finish_launch(result, grid, block);
}

cudaError_t cudaLaunchCooperativeKernel(const void *symbol, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    REQUIRE(shared_bytes <= UINT32_MAX);
    CUresult result =
        driver()->cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                            block.z, (unsigned)shared_bytes, stream, arguments);
    return finish_launch(result, grid, block);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *symbol,
                                void **arguments)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "one layout");
    CUfunction function = NULL;
    REQUIRE(config != NULL && config->dynamicSmemBytes <= UINT32_MAX);
    CHECK(find_function(symbol, &function));
    CUlaunchConfig translated = {
        .gridDimX = config->gridDim.x,
        .gridDimY = config->gridDim.y,
        .gridDimZ = config->gridDim.z,
        .blockDimX = config->blockDim.x,
        .blockDimY = config->blockDim.y,
        .blockDimZ = config->blockDim.z,
        .sharedMemBytes = (unsigned)config->dynamicSmemBytes,
        .hStream = config->stream,
        .attrs = (CUlaunchAttribute *)config->attrs,
        .numAttrs = config->numAttrs,
    };
    CUresult result = driver()->cuLaunchKernelEx(&translated, function, arguments, NULL);
    return finish_launch(result, config->gridDim, config->blockDim);
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *symbol)
{
    REQUIRE(kernel != NULL);
    return runtime_finish(registry_kernel(symbol, kernel));
}

/* nvcc's code asks once and ignores a failure, so the launch must be able to find it out again. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *symbol)
{
    cudaError_t error = registry_kernel(symbol, kernel);
    if (error != cudaSuccess) {
        *kernel = (cudaKernel_t)symbol;
    }
    return error;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream)
{
    sim_per_thread_call = true;
    cudaError_t error = cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
    sim_per_thread_call = false;
    return error;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *symbol)
{
    REQUIRE(function != NULL);
    return runtime_finish(find_function(symbol, function));
}

cudaError_t cudaFuncGetName(const char **name, const void *symbol)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    return runtime_finish(driver()->cuFuncGetName(name, function));
}

cudaError_t cudaFuncGetParamInfo(const void *symbol, size_t index, size_t *offset, size_t *size)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    return runtime_finish(driver()->cuFuncGetParamInfo(function, index, offset, size));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *result, const void *symbol)
{
    CUfunction function = NULL;
    int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    REQUIRE(result != NULL);
    CHECK(find_function(symbol, &function));
    for (unsigned i = 0; i < COUNT_OF(values); i++) {
        CHECK(driver()->cuFuncGetAttribute(&values[i], (CUfunction_attribute)i, function));
    }
    *result = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
    };
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *symbol, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    return runtime_finish(
        driver()->cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *symbol,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags)
{
    CUfunction function = NULL;
    CHECK(find_function(symbol, &function));
    return runtime_finish(driver()->cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks, function, threads, shared_bytes, flags));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *symbol,
                                                          int threads, size_t shared_bytes)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, symbol, threads,
                                                                  shared_bytes, 0);
}
