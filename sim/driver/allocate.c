/* The entry points that allocate, register, free and describe memory. */
#include "sim/driver/capture.h"
#include "sim/driver/memory.h"

#include <stdlib.h>

enum {
    PITCH_ALIGNMENT = 512
};

static CUresult allocate(CUdeviceptr *address, enum memory_kind kind, size_t size, unsigned flags)
{
    struct context *context = NULL;
    REQUIRE(address != NULL && size > 0);
    TRY(context_current(&context));
    TRY(capture_forbid_unsafe_call());
    log_call("bytes=%zu", size);
    struct allocation *allocation = memory_allocate(context, kind, size);
    if (allocation == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->flags = flags;
    *address = allocation->base;
    return CUDA_SUCCESS;
}

/* Like the real driver, this waits for the whole context. */
static CUresult free_when_idle(struct allocation *allocation)
{
    CUdeviceptr address = allocation->base;
    uint64_t id = allocation->id;
    TRY(capture_forbid_unsafe_call());
    log_call("bytes=%zu blocks", allocation->size);
    allocation->is_being_freed = true;
    CUresult result = schedule_drain(allocation->context);
    /* Waiting gave up the lock, and a reset on another thread may have freed the memory. */
    memory_free_if_live(address, id);
    return result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    ENTER();
    return allocate(address, MEMORY_DEVICE, size, 0);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_size)
{
    size_t size = 0;
    ENTER();
    REQUIRE(pitch != NULL && (element_size == 4 || element_size == 8 || element_size == 16));
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    REQUIRE(!__builtin_mul_overflow(*pitch, height, &size));
    return allocate(address, MEMORY_DEVICE, size, 0);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    ENTER();
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(address, MEMORY_MANAGED, size, flags);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER();
    if (address == 0) {
        return CUDA_SUCCESS;
    }
    struct allocation *allocation = memory_find_start(address);
    REQUIRE(allocation != NULL && !memory_is_on_host(allocation));
    REQUIRE(allocation->origin != ORIGIN_MAPPING);
    return allocation->origin == ORIGIN_POOL ? pool_free_now(allocation)
                                             : free_when_idle(allocation);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    CUdeviceptr address = 0;
    ENTER();
    REQUIRE(pointer != NULL && (flags & ~known) == 0);
    if (size > 0) {
        TRY(allocate(&address, MEMORY_PINNED, size, flags));
    }
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemFreeHost(void *pointer)
{
    ENTER();
    if (pointer == NULL) {
        return CUDA_SUCCESS;
    }
    struct allocation *allocation = memory_find_start((CUdeviceptr)pointer);
    REQUIRE(allocation != NULL && allocation->kind == MEMORY_PINNED);
    return free_when_idle(allocation);
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    struct context *context = NULL;
    ENTER();
    REQUIRE(pointer != NULL && size > 0 && !memory_is_device_address((CUdeviceptr)pointer));
    if ((flags & ~(unsigned)(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) != 0) {
        return not_supported("registering read-only or I/O memory");
    }
    TRY(context_current(&context));
    TRY(capture_forbid_unsafe_call());
    log_call("bytes=%zu", size);
    struct allocation *allocation = memory_register(context, pointer, size);
    if (allocation == NULL) {
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    allocation->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER();
    struct allocation *allocation = memory_find_start((CUdeviceptr)pointer);
    if (allocation == NULL || allocation->kind != MEMORY_REGISTERED) {
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    }
    return free_when_idle(allocation);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    struct context *context = NULL;
    ENTER();
    TRY(context_current(&context));
    const struct allocation *allocation = memory_find((CUdeviceptr)pointer);
    REQUIRE(address != NULL && flags == 0 && allocation != NULL && memory_is_on_host(allocation));
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context = NULL;
    ENTER();
    TRY(context_current(&context));
    if (free_bytes != NULL) {
        *free_bytes = DEVICE_MEMORY_BYTES - memory_used(context->device);
    }
    if (total_bytes != NULL) {
        *total_bytes = DEVICE_MEMORY_BYTES;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    struct context *context = NULL;
    ENTER();
    TRY(context_current(&context));
    const struct allocation *allocation = memory_find(address);
    if (allocation == NULL) {
        return CUDA_ERROR_NOT_FOUND;
    }
    if (base != NULL) {
        *base = allocation->base;
    }
    if (size != NULL) {
        *size = allocation->size;
    }
    return CUDA_SUCCESS;
}

/* For memory that the driver does not know, every attribute is a null value. */
static CUresult read_attribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    static const struct allocation unknown;
    const struct allocation *found = memory_find(address);
    const struct allocation *memory = found != NULL ? found : &unknown;
    REQUIRE(data != NULL);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)data = (CUcontext)memory->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = memory_is_on_host(memory) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        if (found == NULL) {
            *(unsigned *)data = 0;
        }
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)data = found != NULL ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)data = memory->kind != MEMORY_DEVICE ? (void *)address : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)data = memory->id;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)data = memory->kind == MEMORY_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = found != NULL ? found->device : CU_DEVICE_INVALID;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)data = memory->base;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)data = memory->size;
        break;
    default:
        sim_say("pointer attribute %d is not implemented by the simulator", attribute);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    const struct allocation *allocation = memory_find(address);
    REQUIRE(allocation != NULL);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation->kind != MEMORY_DEVICE);
    return read_attribute(data, attribute, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    ENTER();
    REQUIRE(attributes != NULL && data != NULL);
    for (unsigned i = 0; i < count; i++) {
        TRY(read_attribute(data[i], attributes[i], address));
    }
    return CUDA_SUCCESS;
}
