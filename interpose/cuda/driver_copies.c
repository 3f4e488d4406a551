#include "interpose/cuda/driver_copies.h"

static uint64_t address_of(CUmemorytype type, const void *host, CUdeviceptr device)
{
    if (type == CU_MEMORYTYPE_ARRAY) {
        return 0;
    }
    return type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
}

/* The 2D, 3D and peer structs name their fields alike, after "src" or "dst". */
#define FLAT_SIDE(copy, side)                                                                  \
    .address = address_of((copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device), \
    .pitch = (copy)->side##Pitch, .x = (copy)->side##XInBytes, .y = (copy)->side##Y
#define DEEP_SIDE(copy, side)                                                        \
    ((struct pitched){FLAT_SIDE(copy, side), .rows_per_slice = (copy)->side##Height, \
                      .z = (copy)->side##Z})
#define DEEP_EXTENT(copy) ((struct extent){(copy)->WidthInBytes, (copy)->Height, (copy)->Depth})

void on_driver_copy_2d(struct call *call, const CUDA_MEMCPY2D *copy, CUstream stream,
                       enum form form)
{
    if (copy != NULL) {
        on_box_copy(call, (struct pitched){FLAT_SIDE(copy, dst)},
                    (struct pitched){FLAT_SIDE(copy, src)},
                    (struct extent){copy->WidthInBytes, copy->Height, 1}, stream, form);
    }
}

void on_driver_copy_3d(struct call *call, const CUDA_MEMCPY3D *copy, CUstream stream,
                       enum form form)
{
    if (copy != NULL) {
        on_box_copy(call, DEEP_SIDE(copy, dst), DEEP_SIDE(copy, src), DEEP_EXTENT(copy), stream,
                    form);
    }
}

void on_driver_peer_copy_3d(struct call *call, const CUDA_MEMCPY3D_PEER *copy, CUstream stream,
                            enum form form)
{
    if (copy != NULL && form == FORM_SYNC) {
        on_peer_copy(
            call, transfer_of_boxes(DEEP_SIDE(copy, dst), DEEP_SIDE(copy, src), DEEP_EXTENT(copy)));
    } else if (copy != NULL) {
        on_box_copy(call, DEEP_SIDE(copy, dst), DEEP_SIDE(copy, src), DEEP_EXTENT(copy), stream,
                    form);
    }
}

/* A length of 0 means that rows, or slices, are packed. */
static struct pitched batch_side(const CUmemcpy3DOperand *operand, struct extent extent)
{
    return (struct pitched){
        .address = operand->op.ptr.ptr,
        .pitch = operand->op.ptr.rowLength != 0 ? operand->op.ptr.rowLength : extent.width,
        .rows_per_slice =
            operand->op.ptr.layerHeight != 0 ? operand->op.ptr.layerHeight : extent.height,
    };
}

static struct transfer transfer_in_batch(const void *batch, size_t index)
{
    const CUDA_MEMCPY3D_BATCH_OP *copy = (const CUDA_MEMCPY3D_BATCH_OP *)batch + index;
    /* With a CUDA array, sizes count its elements, whose size is not known here. */
    if (copy->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER ||
        copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER) {
        return (struct transfer){.has_unknown_target =
                                     copy->dst.type == CU_MEMCPY_OPERAND_TYPE_POINTER};
    }
    struct extent extent = {copy->extent.width, copy->extent.height, copy->extent.depth};
    struct transfer transfer =
        transfer_of_boxes(batch_side(&copy->dst, extent), batch_side(&copy->src, extent), extent);
    transfer.reads_during_call = copy->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    return transfer;
}

void on_driver_copy_batch_3d(struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count,
                             CUstream stream)
{
    if (copies != NULL) {
        on_copies(call, transfer_in_batch, copies, count, stream, FORM_ASYNC);
    }
}
