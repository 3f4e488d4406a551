/* Allocation and memsets. Unlike the driver, the runtime takes a size of zero. */
#include "sim/runtime/runtime.h"

static cudaError_t allocate_nothing(void **pointer)
{
    REQUIRE(pointer != NULL);
    *pointer = NULL;
    return runtime_finish(runtime_enter());
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    if (size == 0) {
        return allocate_nothing(pointer);
    }
    FORWARD(cuMemAlloc((CUdeviceptr *)pointer, size));
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    if (width == 0 || height == 0) {
        return allocate_nothing(pointer);
    }
    FORWARD(cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, sizeof(uint32_t)));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *result, struct cudaExtent extent)
{
    REQUIRE(result != NULL);
    *result = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&result->ptr, &result->pitch, extent.width,
                           extent.height * extent.depth);
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    FORWARD(cuMemAllocManaged((CUdeviceptr *)pointer, size, flags));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
    FORWARD(cuMemAllocAsync((CUdeviceptr *)pointer, size, stream));
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    FORWARD(cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, size, pool, stream));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    FORWARD(cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    FORWARD(cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    FORWARD(cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *descriptions,
                                 size_t count)
{
    FORWARD(cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)descriptions, count));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept_bytes)
{
    FORWARD(cuMemPoolTrimTo(pool, kept_bytes));
}

cudaError_t cudaFree(void *pointer)
{
    FORWARD(cuMemFree((CUdeviceptr)pointer));
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    FORWARD(cuMemFreeAsync((CUdeviceptr)pointer, stream));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    FORWARD(cuMemHostAlloc(pointer, size, flags));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
    FORWARD(cuMemHostAlloc(pointer, size, 0));
}

cudaError_t cudaFreeHost(void *pointer)
{
    FORWARD(cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
    FORWARD(cuMemHostRegister(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
    FORWARD(cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **device_pointer, void *pointer, unsigned flags)
{
    FORWARD(cuMemHostGetDevicePointer((CUdeviceptr *)device_pointer, pointer, flags));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    FORWARD(cuMemGetInfo(free_bytes, total_bytes));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *pointer)
{
    unsigned type = 0;
    unsigned is_managed = 0;
    REQUIRE(result != NULL);
    CHECK(runtime_start());
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    void *values[] = {&type, &is_managed, &result->device, &result->devicePointer,
                      &result->hostPointer};
    CHECK(driver()->cuPointerGetAttributes(COUNT_OF(values), attributes, values,
                                           (CUdeviceptr)pointer));
    result->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t size)
{
    FORWARD(cuMemsetD8((CUdeviceptr)to, (unsigned char)value, size));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream)
{
    FORWARD(cuMemsetD8Async((CUdeviceptr)to, (unsigned char)value, size, stream));
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height)
{
    FORWARD(cuMemsetD2D8((CUdeviceptr)to, pitch, (unsigned char)value, width, height));
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream)
{
    FORWARD(cuMemsetD2D8Async((CUdeviceptr)to, pitch, (unsigned char)value, width, height, stream));
}

static void *layer(struct cudaPitchedPtr box, size_t z)
{
    return (char *)box.ptr + z * box.pitch * box.ysize;
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr to, int value, struct cudaExtent extent)
{
    for (size_t z = 0; z < extent.depth; z++) {
        CHECK(cudaMemset2D(layer(to, z), to.pitch, value, extent.width, extent.height));
    }
    return cudaSuccess;
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                              cudaStream_t stream)
{
    for (size_t z = 0; z < extent.depth; z++) {
        CHECK(
            cudaMemset2DAsync(layer(to, z), to.pitch, value, extent.width, extent.height, stream));
    }
    return cudaSuccess;
}
