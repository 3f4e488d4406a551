/* Turns an operation graph and a variant pack into work. Operations run in the order given. */
#include "sim/cudnn/descriptor.h"
#include "sim/cudnn/steps.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

struct builder {
    struct work *work;
    const struct descriptor *tensors[MAX_OPERANDS]; /* of each operand */
    enum use uses[MAX_OPERANDS];
};

struct convolution_names {
    cudnnBackendAttributeName_t tensors[CONVOLUTION_Y + 1];
    cudnnBackendAttributeName_t settings;
    cudnnBackendAttributeName_t alpha;
    cudnnBackendAttributeName_t beta;
};

#define CONVOLUTION_NAME(pass, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define CONVOLUTION_NAMES(pass, x, w, y)                                                   \
    ((struct convolution_names){                                                           \
        {CONVOLUTION_NAME(pass, x), CONVOLUTION_NAME(pass, w), CONVOLUTION_NAME(pass, y)}, \
        CONVOLUTION_NAME(pass, CONV_DESC),                                                 \
        CONVOLUTION_NAME(pass, ALPHA),                                                     \
        CONVOLUTION_NAME(pass, BETA)})

static cudnnStatus_t copy_integers(const struct descriptor *descriptor,
                                   cudnnBackendAttributeName_t name, int count, int64_t *target)
{
    struct attribute attribute = descriptor_get(descriptor, name);
    REQUIRE(attribute.count == count);
    memcpy(target, attribute.elements, (size_t)count * sizeof *target);
    return CUDNN_STATUS_SUCCESS;
}

static int64_t id_of(const struct descriptor *tensor)
{
    return integer_of(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, 0);
}

/* NULL if the operation has no such tensor. What an earlier step wrote is not loaded. */
static struct operand *operand_of(struct builder *builder, const struct descriptor *operation,
                                  cudnnBackendAttributeName_t name, enum use use)
{
    const struct descriptor *tensor = pointer_of(operation, name);
    if (tensor == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < builder->work->operand_count; i++) {
        if (id_of(builder->tensors[i]) == id_of(tensor)) {
            builder->uses[i] |= use & USE_WRITE;
            return &builder->work->operands[i];
        }
    }
    struct tensor layout = {
        .type = (cudnnDataType_t)integer_of(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, 0),
        .rank = (int)descriptor_get(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS).count,
    };
    copy_integers(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, layout.rank, layout.sizes);
    copy_integers(tensor, CUDNN_ATTR_TENSOR_STRIDES, layout.rank, layout.strides);
    struct operand *operand = work_add(builder->work, &layout, NULL, USE_NONE);
    builder->tensors[operand - builder->work->operands] = tensor;
    builder->uses[operand - builder->work->operands] = use;
    return operand;
}

static cudnnStatus_t read_geometry(const struct descriptor *settings, struct geometry *geometry)
{
    int axes = (int)integer_of(settings, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 0);
    REQUIRE(axes > 0 && axes <= MAX_SPATIAL_AXES);
    geometry->axes = axes;
    geometry->mode =
        (cudnnConvolutionMode_t)integer_of(settings, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 0);
    TRY(copy_integers(settings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, axes, geometry->before));
    TRY(copy_integers(settings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, axes, geometry->after));
    TRY(copy_integers(settings, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, axes, geometry->strides));
    return copy_integers(settings, CUDNN_ATTR_CONVOLUTION_DILATIONS, axes, geometry->dilations);
}

static cudnnStatus_t read_convolution(struct builder *builder, const struct descriptor *operation,
                                      struct convolution_names names, size_t output,
                                      struct step *step)
{
    step->blend.alpha = real_of(operation, names.alpha, 1);
    step->blend.beta = real_of(operation, names.beta, 0);
    for (size_t slot = 0; slot < COUNT_OF(names.tensors); slot++) {
        enum use use = slot == output ? use_of_output(step->blend) : USE_READ;
        step->slots[slot] = operand_of(builder, operation, names.tensors[slot], use);
    }
    TRY(builder->work->status);
    TRY(read_geometry(pointer_of(operation, names.settings), &step->geometry));
    return convolution_check(step);
}

static cudnnStatus_t read_pointwise(struct builder *builder, const struct descriptor *operation,
                                    struct step *step)
{
    const struct descriptor *settings =
        pointer_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    if (real_of(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0) != 0 ||
        real_of(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0) != 0 ||
        real_of(settings, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, FLT_MAX) < FLT_MAX) {
        return not_supported("a clipped or leaky ReLU");
    }
    step->slots[POINTWISE_X] =
        operand_of(builder, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, USE_READ);
    step->slots[POINTWISE_T] =
        operand_of(builder, operation, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, USE_READ);
    step->slots[POINTWISE_Y] =
        operand_of(builder, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, USE_WRITE);
    step->input_scales[POINTWISE_X] = real_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
    step->input_scales[POINTWISE_B] = real_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
    step->pointwise_mode = (cudnnPointwiseMode_t)integer_of(settings, CUDNN_ATTR_POINTWISE_MODE, 0);
    /* As with a beta of zero, a term whose scale is zero is not read. */
    if (step->pointwise_mode == CUDNN_POINTWISE_ADD && step->input_scales[POINTWISE_B] == 0) {
        step->pointwise_mode = CUDNN_POINTWISE_IDENTITY;
    } else {
        step->slots[POINTWISE_B] =
            operand_of(builder, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, USE_READ);
    }
    step->axis = integer_of(settings, CUDNN_ATTR_POINTWISE_AXIS, -1);
    TRY(builder->work->status);
    return pointwise_check(step);
}

/* Fills the slots in order. The last tensor is the output. */
static cudnnStatus_t read_slots(struct builder *builder, const struct descriptor *operation,
                                struct step *step, const cudnnBackendAttributeName_t *names,
                                size_t count)
{
    for (size_t slot = 0; slot < count; slot++) {
        step->slots[slot] =
            operand_of(builder, operation, names[slot], slot + 1 < count ? USE_READ : USE_WRITE);
    }
    return builder->work->status;
}

#define READ_SLOTS(...)                                                                \
    read_slots(builder, operation, step, (cudnnBackendAttributeName_t[]){__VA_ARGS__}, \
               COUNT_OF(((cudnnBackendAttributeName_t[]){__VA_ARGS__})))

static cudnnStatus_t read_step(struct builder *builder, const struct descriptor *operation,
                               struct step *step)
{
    switch (operation->type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        step->compute = convolution_forward;
        return read_convolution(builder, operation, CONVOLUTION_NAMES(FORWARD, X, W, Y),
                                CONVOLUTION_Y, step);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        step->compute = convolution_data_gradient;
        return read_convolution(builder, operation, CONVOLUTION_NAMES(BWD_DATA, DX, W, DY),
                                CONVOLUTION_X, step);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        step->compute = convolution_filter_gradient;
        return read_convolution(builder, operation, CONVOLUTION_NAMES(BWD_FILTER, X, DW, DY),
                                CONVOLUTION_W, step);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
        step->compute = pointwise;
        return read_pointwise(builder, operation, step);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
        step->compute = matmul;
        TRY(READ_SLOTS(CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
                       CUDNN_ATTR_OPERATION_MATMUL_CDESC));
        return matmul_check(step);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
        step->compute = reduce;
        step->reduction = (cudnnReduceTensorOp_t)integer_of(
            pointer_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC),
            CUDNN_ATTR_REDUCTION_OPERATOR, 0);
        TRY(READ_SLOTS(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC));
        return reduction_check(step);
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
        step->compute = reshape;
        TRY(READ_SLOTS(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
        return reshape_check(step);
    default:
        note_error("only operations in an operation graph");
        return CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE;
    }
}

static cudnnStatus_t read_graph(struct builder *builder, const struct descriptor *graph)
{
    struct attribute operations = descriptor_get(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int64_t i = 0; i < operations.count; i++) {
        struct step step = {0};
        TRY(read_step(builder, ((struct descriptor **)operations.elements)[i], &step));
        work_add_step(builder->work, step);
    }
    for (size_t i = 0; i < builder->work->operand_count; i++) {
        if (!integer_of(builder->tensors[i], CUDNN_ATTR_TENSOR_IS_VIRTUAL, false)) {
            TRY(tensor_check_type(&builder->work->operands[i].tensor));
        } else if (builder->uses[i] != USE_WRITE) {
            return not_supported("a virtual tensor that is read before it is written");
        }
    }
    return builder->work->status;
}

static const void *address_in(const struct descriptor *pack, int64_t id)
{
    struct attribute ids = descriptor_get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    struct attribute pointers = descriptor_get(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (int64_t i = 0; i < ids.count; i++) {
        if (((const int64_t *)ids.elements)[i] == id) {
            return ((const void **)pointers.elements)[i];
        }
    }
    return NULL;
}

static cudnnStatus_t bind(struct builder *builder, const struct descriptor *pack)
{
    for (size_t i = 0; i < builder->work->operand_count; i++) {
        struct operand *operand = &builder->work->operands[i];
        const struct descriptor *tensor = builder->tensors[i];
        const void *address = address_in(pack, id_of(tensor));
        if (integer_of(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, false)) {
            continue;
        }
        REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, address != NULL);
        if (integer_of(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, false)) {
            REQUIRE(builder->uses[i] == USE_READ && tensor_count(&operand->tensor) == 1);
            operand->constant = float_load(float_type_of(operand->tensor.type), address);
            continue;
        }
        uint64_t alignment = (uint64_t)integer_of(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1);
        operand->address = (CUdeviceptr)address;
        operand->use = builder->uses[i];
        REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, operand->address % alignment == 0);
    }
    work_add_scratch(builder->work, pointer_of(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                     SCRATCH_SIZE, USE_WRITE);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t graph_check(const struct descriptor *graph)
{
    struct builder builder = {.work = work_create(NULL)};
    cudnnStatus_t status = read_graph(&builder, graph);
    free(builder.work);
    return status;
}

cudnnStatus_t graph_execute(const struct descriptor *graph, const struct descriptor *pack,
                            cudnnHandle_t handle)
{
    struct builder builder = {.work = work_create("cudnnBackendExecute")};
    cudnnStatus_t status = read_graph(&builder, graph);
    if (status == CUDNN_STATUS_SUCCESS) {
        status = bind(&builder, pack);
    }
    return work_finish(builder.work, handle, status);
}
