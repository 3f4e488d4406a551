#include "interpose/cudnn/legacy.h"

#include "interpose/call/issue.h"
#include "interpose/cudnn/backend.h"
#include "interpose/cudnn/layout.h"

enum {
    CHANNEL_AXIS = 1
};

static bool set_sizes(struct layout *layout, int rank, const int *sizes)
{
    layout->rank = rank > CHANNEL_AXIS && rank <= CUDNN_DIM_MAX ? (size_t)rank : 0;
    for (size_t i = 0; i < layout->rank; i++) {
        layout->sizes[i] = sizes[i];
    }
    return layout->rank > 0;
}

static bool read_tensor(const struct call *call, void *descriptor, struct layout *layout)
{
    __typeof__(cudnnGetTensorNdDescriptor) *get = SIBLING(call, cudnnGetTensorNdDescriptor);
    int rank = 0;
    int sizes[CUDNN_DIM_MAX] = {0};
    int strides[CUDNN_DIM_MAX] = {0};
    if (get == NULL || get(descriptor, CUDNN_DIM_MAX, &layout->type, &rank, sizes, strides) !=
                           CUDNN_STATUS_SUCCESS) {
        return false;
    }
    for (size_t i = 0; i < CUDNN_DIM_MAX; i++) {
        layout->strides[i] = strides[i];
    }
    return set_sizes(layout, rank, sizes);
}

/* A filter is packed, so it fills the same bytes whatever the order of its axes. */
static bool read_filter(const struct call *call, void *descriptor, struct layout *layout)
{
    __typeof__(cudnnGetFilterNdDescriptor) *get = SIBLING(call, cudnnGetFilterNdDescriptor);
    cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
    int rank = 0;
    int sizes[CUDNN_DIM_MAX] = {0};
    if (get == NULL ||
        get(descriptor, CUDNN_DIM_MAX, &layout->type, &format, &rank, sizes) !=
            CUDNN_STATUS_SUCCESS ||
        format == CUDNN_TENSOR_NCHW_VECT_C || !set_sizes(layout, rank, sizes)) {
        return false;
    }
    uint64_t stride = 1;
    for (size_t i = 0; i < layout->rank; i++) {
        layout->strides[i] = (int64_t)stride;
        stride *= (uint64_t)layout->sizes[i];
    }
    return true;
}

/* Scales are on the host: doubles for fp64 data, and floats for all else. */
static enum direction direction_of(const struct argument *argument, cudnnDataType_t type)
{
    const void *scale = argument->scale;
    if (scale == NULL) {
        return argument->direction;
    }
    bool is_zero =
        type == CUDNN_DATA_DOUBLE ? *(const double *)scale == 0 : *(const float *)scale == 0;
    return is_zero ? argument->direction & WRITES : argument->direction;
}

static bool may_be_skipped_in_part(const struct call *call, const struct argument *argument,
                                   const struct layout *input)
{
    struct layout filter = {0};
    struct layout output = {0};
    return argument->filter != NULL && argument->output != NULL &&
           read_filter(call, argument->filter, &filter) &&
           read_tensor(call, argument->output, &output) &&
           convolution_may_skip(input, &filter, &output);
}

static void add_tensor(const struct call *call, struct op *op, const struct argument *argument)
{
    struct layout layout = {0};
    struct access access = {0};
    bool (*read)(const struct call *, void *, struct layout *) =
        argument->kind == ARGUMENT_FILTER ? read_filter : read_tensor;
    if (argument->descriptor == NULL || !read(call, argument->descriptor, &layout) ||
        !layout_locate(&layout, argument->data, &access)) {
        add_unknown_use(op, argument->data);
        return;
    }
    access.direction = direction_of(argument, layout.type);
    if (may_be_skipped_in_part(call, argument, &layout)) {
        access.certainty = CERTAINTY_WINDOWED;
    }
    if (access.direction != 0) {
        op_add(op, access);
    }
}

static void add_bytes(struct op *op, const struct argument *argument)
{
    bool is_exact = argument->kind == ARGUMENT_BYTES;
    op_add(op, (struct access){.view = view_of_bytes((uintptr_t)argument->data, argument->size),
                               .dtype = DTYPE_OTHER,
                               .direction = argument->direction,
                               .certainty = is_exact ? CERTAINTY_EXACT : CERTAINTY_INFERRED});
}

void on_legacy_call(struct call *call, cudnnHandle_t handle, const struct argument *arguments,
                    size_t count)
{
    struct op *op = begin_on_handle(call, handle);
    if (op == NULL) {
        return;
    }
    for (const struct argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->data == NULL) {
            continue;
        }
        if (argument->kind == ARGUMENT_TENSOR || argument->kind == ARGUMENT_FILTER) {
            add_tensor(call, op, argument);
        } else {
            add_bytes(op, argument);
        }
    }
    issue_submit(call, SEEN_LAUNCHES);
}
