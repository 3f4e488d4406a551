#include "interpose/operators/tensor.h"

#include <stdatomic.h>
#include <string.h>

#include "common/results/lost_hooks.h"
#include "interpose/operators/scalar_type.h"

enum {
    INLINE_RANK = 5,
    GEOMETRY_SEARCH_END = 96,
    WORD = sizeof(uint64_t),
};

/* The start of c10::StorageImpl. */
struct storage {
    const void *virtual_table;
    uint64_t references;
    uint64_t data;
};

/* The start of c10::TensorImpl. What lies between it and the geometry varies. */
struct head {
    const void *virtual_table;
    uint64_t references;
    const struct storage *storage;
};

struct geometry {
    size_t rank;
    union {
        int64_t sizes_and_strides[2 * INLINE_RANK];
        const int64_t *outside; /* past the inline rank */
    };
    int64_t storage_offset;
    int64_t element_count;
    uint16_t type;
    int8_t device_type;
    int8_t device_index;
    uint8_t has_device;
};

READ_MOSTLY static _Atomic(const void *) plain_virtual_table;
READ_MOSTLY static atomic_size_t geometry_offset;

static const struct geometry *geometry_at(const void *handle, size_t offset)
{
    return (const void *)((const char *)handle + offset);
}

static bool is_on_gpu(const struct geometry *geometry)
{
    return geometry->has_device == 1 && geometry->device_type == TORCH_DEVICE_CUDA;
}

static const int64_t *sizes_of(const struct geometry *geometry)
{
    return geometry->rank <= INLINE_RANK ? geometry->sizes_and_strides : geometry->outside;
}

static const int64_t *strides_of(const struct geometry *geometry)
{
    return sizes_of(geometry) + max_u64(geometry->rank, INLINE_RANK);
}

static bool describes(const struct geometry *geometry, struct integers sizes, int8_t type)
{
    int64_t count = 1;
    for (size_t i = 0; i < sizes.count; i++) {
        count *= sizes.items[i];
    }
    return geometry->rank == sizes.count && geometry->element_count == count &&
           geometry->storage_offset == 0 && geometry->type == (uint8_t)type &&
           is_on_gpu(geometry) &&
           (sizes.count == 0 || memcmp(sizes_of(geometry), sizes.items, sizes.count * WORD) == 0);
}

SLOW_PATH static void find_layout(const void *handle, struct integers sizes, int8_t type,
                                  uint64_t data)
{
    const struct head *head = handle;
    for (size_t offset = sizeof(*head); offset < GEOMETRY_SEARCH_END; offset += WORD) {
        if (describes(geometry_at(handle, offset), sizes, type) && head->storage != NULL &&
            (data == 0 || head->storage->data == data)) {
            plain_virtual_table = head->virtual_table;
            geometry_offset = offset;
            return;
        }
    }
    torch_hook_lose(HOOK_DISPATCHER, "tensors are not laid out as expected");
}

void tensor_learn_layout(const void *handle, struct integers sizes, int8_t type, uint64_t data)
{
    if (geometry_offset == 0 && !torch_hook_is_lost(HOOK_DISPATCHER)) {
        find_layout(handle, sizes, type, data);
    }
}

bool tensor_layout_is_known(void)
{
    return geometry_offset != 0;
}

static bool is_row_major(const struct geometry *geometry)
{
    int64_t expected = 1;
    for (size_t i = geometry->rank; i-- > 0;) {
        if (strides_of(geometry)[i] != expected) {
            return false;
        }
        expected *= sizes_of(geometry)[i];
    }
    return true;
}

/* False when the view is only the range that encloses the tensor. */
static bool read_view(const struct geometry *geometry, struct operator_tensor *tensor)
{
    struct view *view = &tensor->access.view;
    if (is_row_major(geometry)) {
        view->base = tensor->data;
        view->run = (uint64_t)geometry->element_count * tensor->element_size;
        view->rank = 0;
        return true;
    }
    struct axis axes[SHAPE_MAX_RANK];
    for (size_t i = 0; i < geometry->rank; i++) {
        axes[i] = (struct axis){(uint64_t)sizes_of(geometry)[i],
                                strides_of(geometry)[i] * (int64_t)tensor->element_size};
    }
    return view_of_array(view, tensor->data, tensor->element_size, axes, geometry->rank);
}

HOT_PATH enum tensor_reading tensor_read(const void *handle, struct operator_tensor *tensor)
{
    const struct head *head = handle;
    const struct geometry *geometry = geometry_at(handle, geometry_offset);
    if (!is_on_gpu(geometry)) {
        return TENSOR_ABSENT;
    }
    struct element element = element_of_scalar_type((uint8_t)geometry->type);
    if (head->virtual_table != plain_virtual_table || head->storage == NULL || element.size == 0 ||
        geometry->rank > SHAPE_MAX_RANK) {
        return TENSOR_UNREADABLE;
    }
    tensor->data = 0;
    tensor->access.view.run = 0;
    if (geometry->element_count == 0) {
        return TENSOR_EMPTY;
    }
    if (head->storage->data == 0) {
        return TENSOR_UNREADABLE; /* a subclass that wraps other tensors */
    }
    tensor->data = head->storage->data + (uint64_t)geometry->storage_offset * element.size;
    tensor->element_size = element.size;
    tensor->rank = (uint32_t)geometry->rank;
    tensor->access.dtype = element.dtype;
    if (!read_view(geometry, tensor)) {
        tensor->access.certainty = CERTAINTY_INDEXED;
    }
    return TENSOR_READ;
}

struct shape tensor_shape(const void *handle)
{
    const struct geometry *geometry = geometry_at(handle, geometry_offset);
    return shape_of_array(sizes_of(geometry), strides_of(geometry), geometry->rank);
}

int8_t tensor_device(const void *handle)
{
    return geometry_at(handle, geometry_offset)->device_index;
}
