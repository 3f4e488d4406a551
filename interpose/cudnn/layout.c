#include "interpose/cudnn/layout.h"

#include <string.h>

#include "reducers/engine.h"

/* Vectors and types of less than a byte are left out. Booleans may be packed into bits. */
static struct element element_of(cudnnDataType_t type)
{
    static const struct element ELEMENTS[] = {
        [CUDNN_DATA_DOUBLE] = {DTYPE_F64, 8},       [CUDNN_DATA_FLOAT] = {DTYPE_F32, 4},
        [CUDNN_DATA_HALF] = {DTYPE_F16, 2},         [CUDNN_DATA_BFLOAT16] = {DTYPE_BF16, 2},
        [CUDNN_DATA_FP8_E4M3] = {DTYPE_F8_E4M3, 1}, [CUDNN_DATA_FP8_E5M2] = {DTYPE_F8_E5M2, 1},
        [CUDNN_DATA_COMPLEX_FP32] = {DTYPE_F32, 8}, [CUDNN_DATA_COMPLEX_FP64] = {DTYPE_F64, 16},
        [CUDNN_DATA_INT8] = {DTYPE_OTHER, 1},       [CUDNN_DATA_UINT8] = {DTYPE_OTHER, 1},
        [CUDNN_DATA_INT32] = {DTYPE_OTHER, 4},      [CUDNN_DATA_UINT32] = {DTYPE_OTHER, 4},
        [CUDNN_DATA_INT64] = {DTYPE_OTHER, 8},
    };
    return type < COUNT_OF(ELEMENTS) ? ELEMENTS[type] : (struct element){DTYPE_UNKNOWN, 0};
}

bool layout_equals(const struct layout *a, const struct layout *b)
{
    size_t size = a->rank * sizeof(int64_t);
    return a->type == b->type && a->rank == b->rank && memcmp(a->sizes, b->sizes, size) == 0 &&
           memcmp(a->strides, b->strides, size) == 0;
}

bool layout_locate(const struct layout *layout, const void *data, struct access *access)
{
    struct element element = element_of(layout->type);
    struct axis axes[CUDNN_DIM_MAX];
    if (data == NULL || element.size == 0 || layout->rank == 0) {
        return false;
    }
    for (size_t i = 0; i < layout->rank; i++) {
        axes[i].count = (uint64_t)layout->sizes[i];
        if (layout->sizes[i] < 0 ||
            __builtin_mul_overflow(layout->strides[i], element.size, &axes[i].stride)) {
            return false;
        }
    }
    access->dtype = element.dtype;
    access->certainty = CERTAINTY_EXACT;
    return view_of_array(&access->view, (uintptr_t)data, element.size, axes, layout->rank);
}

void add_unknown_use(struct op *op, const void *data)
{
    op->has_unseen_inputs = true;
    struct range range = engine_memory_at((struct range){(uintptr_t)data, (uintptr_t)data}).buffer;
    op_add(op, (struct access){.view = view_of_bytes(range.start, range.end - range.start),
                               .direction = UPDATES,
                               .certainty = CERTAINTY_UNKNOWN});
}

bool convolution_may_skip(const struct layout *input, const struct layout *filter,
                          const struct layout *output)
{
    enum {
        FIRST_SPATIAL_AXIS = 2
    };
    for (size_t i = FIRST_SPATIAL_AXIS; i < input->rank; i++) {
        if (input->sizes[i] >= output->sizes[i] + filter->sizes[i]) {
            return true;
        }
    }
    return false;
}
