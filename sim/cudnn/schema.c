/* The descriptors and attributes that the simulator implements. Anything else is refused. */
#include "sim/cudnn/descriptor.h"

#include <stdio.h>

enum {
    OPTIONAL,
    REQUIRED,
    MAX_MESSAGE = 64
};

struct rule {
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    int presence;
    cudnnBackendAttributeType_t type; /* a double may also be given as a float */
    cudnnBackendDescriptorType_t child;
};

// clang-format off
#define VALUE(owner, name, presence, type) \
    {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, presence, CUDNN_TYPE_##type, 0}
#define CHILD(owner, name, presence, child) \
    {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, presence, \
     CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_BACKEND_##child##_DESCRIPTOR}
#define CONVOLUTION(owner, pass, x, w, y) \
    VALUE(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_ALPHA, OPTIONAL, DOUBLE), \
    VALUE(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_BETA, OPTIONAL, DOUBLE), \
    CHILD(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_CONV_DESC, REQUIRED, CONVOLUTION), \
    CHILD(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_##x, REQUIRED, TENSOR), \
    CHILD(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_##w, REQUIRED, TENSOR), \
    CHILD(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##pass##_##y, REQUIRED, TENSOR)

static const struct rule RULES[] = {
    VALUE(TENSOR, TENSOR_UNIQUE_ID, REQUIRED, INT64),
    VALUE(TENSOR, TENSOR_DATA_TYPE, REQUIRED, DATA_TYPE),
    VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, REQUIRED, INT64),
    VALUE(TENSOR, TENSOR_DIMENSIONS, REQUIRED, INT64),
    VALUE(TENSOR, TENSOR_STRIDES, REQUIRED, INT64),
    VALUE(TENSOR, TENSOR_IS_VIRTUAL, OPTIONAL, BOOLEAN),
    VALUE(TENSOR, TENSOR_IS_BY_VALUE, OPTIONAL, BOOLEAN),
    VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, REQUIRED, DATA_TYPE),
    VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, REQUIRED, CONVOLUTION_MODE),
    VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, REQUIRED, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, REQUIRED, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, REQUIRED, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, REQUIRED, INT64),
    VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, REQUIRED, INT64),
    CONVOLUTION(FORWARD, FORWARD, X, W, Y),
    CONVOLUTION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
    VALUE(POINTWISE, POINTWISE_MODE, REQUIRED, POINTWISE_MODE),
    VALUE(POINTWISE, POINTWISE_MATH_PREC, REQUIRED, DATA_TYPE),
    VALUE(POINTWISE, POINTWISE_NAN_PROPAGATION, OPTIONAL, NAN_PROPOGATION),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP, OPTIONAL, DOUBLE),
    VALUE(POINTWISE, POINTWISE_RELU_UPPER_CLIP, OPTIONAL, DOUBLE),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP_SLOPE, OPTIONAL, DOUBLE),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, REQUIRED, POINTWISE),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, REQUIRED, TENSOR),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, OPTIONAL, TENSOR),
    CHILD(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, REQUIRED, TENSOR),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1, OPTIONAL, DOUBLE),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2, OPTIONAL, DOUBLE),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, OPTIONAL, HANDLE),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_OPS, REQUIRED, BACKEND_DESCRIPTOR),
    CHILD(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, REQUIRED, OPERATIONGRAPH),
    VALUE(ENGINEHEUR, ENGINEHEUR_MODE, REQUIRED, HEUR_MODE),
    CHILD(ENGINE, ENGINE_OPERATION_GRAPH, REQUIRED, OPERATIONGRAPH),
    VALUE(ENGINE, ENGINE_GLOBAL_INDEX, REQUIRED, INT64),
    CHILD(ENGINECFG, ENGINECFG_ENGINE, REQUIRED, ENGINE),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, OPTIONAL, HANDLE),
    CHILD(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, REQUIRED, ENGINECFG),
    VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, REQUIRED, INT64),
    VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, REQUIRED, VOID_PTR),
    VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, OPTIONAL, VOID_PTR),
};
// clang-format on

static cudnnStatus_t refuse(const char *kind, unsigned number)
{
    char what[MAX_MESSAGE];
    snprintf(what, sizeof what, "%s %u", kind, number);
    return not_supported(what);
}

cudnnStatus_t schema_check_type(cudnnBackendDescriptorType_t type)
{
    /* Programs make these to ask for an engine's knobs, of which it has none here. */
    bool is_known =
        type == CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR || type == CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR;
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        is_known = is_known || RULES[i].owner == type;
    }
    return is_known ? CUDNN_STATUS_SUCCESS : refuse("backend descriptor type", type);
}

static cudnnStatus_t check_against(const struct rule *rule, struct attribute attribute)
{
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
                 attribute.type == rule->type ||
                     (attribute.type == CUDNN_TYPE_FLOAT && rule->type == CUDNN_TYPE_DOUBLE));
    struct descriptor *const *children = attribute.elements;
    for (int64_t i = 0; rule->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute.count; i++) {
        REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, children[i] != NULL);
        REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, children[i]->is_finalized);
        REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
                     children[i]->type == rule->child ||
                         rule->name == CUDNN_ATTR_OPERATIONGRAPH_OPS);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t schema_check_attribute(const struct descriptor *descriptor,
                                     struct attribute attribute)
{
    for (const struct rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        if (rule->name == attribute.name) {
            REQUIRE(rule->owner == descriptor->type);
            return check_against(rule, attribute);
        }
    }
    return refuse("backend attribute", attribute.name);
}

cudnnStatus_t schema_check_whole(const struct descriptor *descriptor)
{
    for (const struct rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        bool is_required = rule->owner == descriptor->type && rule->presence == REQUIRED;
        REQUIRE(!is_required || descriptor_get(descriptor, rule->name).count > 0);
    }
    return CUDNN_STATUS_SUCCESS;
}
