#include "sim/driver/memory.h"
#include "sim/driver/stream.h"

#include <stdlib.h>
#include <string.h>

struct fill {
    CUdeviceptr address;
    size_t pitch;
    uint32_t value;
    size_t element_size;
    size_t width; /* in elements */
    size_t height;
};

static const struct allocation *find_target(const struct fill *fill)
{
    size_t row = 0;
    size_t span = 0;
    if (__builtin_mul_overflow(fill->width, fill->element_size, &row) ||
        __builtin_mul_overflow(fill->height - 1, fill->pitch, &span) ||
        __builtin_add_overflow(span, row, &span) || (fill->height > 1 && fill->pitch < row)) {
        return NULL;
    }
    return memory_find_range(fill->address, span);
}

static CUresult run_fill(void *data)
{
    const struct fill *fill = data;
    const struct allocation *target = find_target(fill);
    if (target == NULL) {
        sim_say("a memset ran after the memory at %#llx was freed", fill->address);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    for (size_t y = 0; y < fill->height; y++) {
        unsigned char *row = target->bytes + (fill->address - target->base) + y * fill->pitch;
        if (fill->element_size == 1) {
            memset(row, (int)fill->value, fill->width);
            continue;
        }
        for (size_t x = 0; x < fill->width; x++) {
            memcpy(row + x * fill->element_size, &fill->value, fill->element_size);
        }
    }
    return CUDA_SUCCESS;
}

/* Even the synchronous forms wait only when the host can see the target. */
static CUresult submit_fill(struct fill fill, CUstream handle, bool is_sync)
{
    struct stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    if (fill.width == 0 || fill.height == 0) {
        return CUDA_SUCCESS;
    }
    const struct allocation *target = find_target(&fill);
    REQUIRE(target != NULL && (fill.address | fill.pitch) % fill.element_size == 0);
    if (is_sync && stream->capture != NULL) {
        return stream_wait(stream);
    }
    struct sim_task task = {
        .name = "memset",
        .node_type = CU_GRAPH_NODE_TYPE_MEMSET,
        .data = sim_duplicate(&fill, sizeof fill),
        .step = run_fill,
        .release = free,
    };
    return stream_submit_task(stream, &task, is_sync && target->kind != MEMORY_DEVICE);
}

/* The four forms of memset for one element size. */
#define DEFINE_MEMSETS(BITS, TYPE)                                                              \
    CUresult cuMemsetD##BITS##_v2(CUdeviceptr to, TYPE value, size_t count)                     \
    {                                                                                           \
        ENTER();                                                                                \
        return submit_fill((struct fill){to, 0, value, sizeof value, count, 1}, NULL, true);    \
    }                                                                                           \
    CUresult cuMemsetD##BITS##Async(CUdeviceptr to, TYPE value, size_t count, CUstream stream)  \
    {                                                                                           \
        ENTER();                                                                                \
        return submit_fill((struct fill){to, 0, value, sizeof value, count, 1}, stream, false); \
    }                                                                                           \
    CUresult cuMemsetD2D##BITS##_v2(CUdeviceptr to, size_t pitch, TYPE value, size_t width,     \
                                    size_t height)                                              \
    {                                                                                           \
        ENTER();                                                                                \
        struct fill fill = {to, pitch, value, sizeof value, width, height};                     \
        return submit_fill(fill, NULL, true);                                                   \
    }                                                                                           \
    CUresult cuMemsetD2D##BITS##Async(CUdeviceptr to, size_t pitch, TYPE value, size_t width,   \
                                      size_t height, CUstream stream)                           \
    {                                                                                           \
        ENTER();                                                                                \
        struct fill fill = {to, pitch, value, sizeof value, width, height};                     \
        return submit_fill(fill, stream, false);                                                \
    }

DEFINE_MEMSETS(8, unsigned char)
DEFINE_MEMSETS(16, unsigned short)
DEFINE_MEMSETS(32, unsigned)
