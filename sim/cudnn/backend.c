/* The calls of the graph API. Each graph that can run has one engine, with no knobs or notes. */
#include "sim/cudnn/descriptor.h"
#include "sim/cudnn/work.h"

#include <string.h>

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor)
{
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, descriptor != NULL);
    TRY(schema_check_type(type));
    *descriptor = descriptor_create(type);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    if (descriptor != NULL) {
        descriptor_free(descriptor);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *elements)
{
    struct descriptor *descriptor = handle;
    struct attribute attribute = {name, type, count, (void *)elements};
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, descriptor != NULL && elements != NULL);
    REQUIRE_ELSE(CUDNN_STATUS_NOT_INITIALIZED, !descriptor->is_finalized);
    REQUIRE(count > 0);
    TRY(schema_check_attribute(descriptor, attribute));
    descriptor_set(descriptor, attribute);
    return CUDNN_STATUS_SUCCESS;
}

static void set_integer(struct descriptor *descriptor, cudnnBackendAttributeName_t name,
                        int64_t value)
{
    descriptor_set(descriptor, (struct attribute){name, CUDNN_TYPE_INT64, 1, &value});
}

static void set_child(struct descriptor *descriptor, cudnnBackendAttributeName_t name,
                      struct descriptor *child)
{
    descriptor_set(descriptor, (struct attribute){name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &child});
}

static bool have_same_count(const struct descriptor *descriptor, cudnnBackendAttributeName_t one,
                            cudnnBackendAttributeName_t other)
{
    return descriptor_get(descriptor, one).count == descriptor_get(descriptor, other).count;
}

static cudnnStatus_t propose_engine(struct descriptor *heuristics)
{
    struct descriptor *engine = descriptor_create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    struct descriptor *config = descriptor_create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    set_child(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
              pointer_of(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    set_integer(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0);
    cudnnStatus_t status = cudnnBackendFinalize(engine);
    set_child(config, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    cudnnBackendFinalize(config);
    set_child(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, config);
    descriptor_free(engine);
    descriptor_free(config);
    return status;
}

/* Checks what the schema cannot, and adds the attributes that can only be read. */
static cudnnStatus_t complete(struct descriptor *descriptor)
{
    switch (descriptor->type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
        REQUIRE(descriptor_get(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS).count <= CUDNN_DIM_MAX);
        REQUIRE(
            have_same_count(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES));
        REQUIRE(integer_of(descriptor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0) > 0);
        break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        REQUIRE(have_same_count(descriptor, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                                CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS));
        break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        set_integer(descriptor, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1);
        return graph_check(descriptor);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        return propose_engine(descriptor);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
        REQUIRE(integer_of(descriptor, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0) == 0);
        break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
        set_integer(descriptor, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, SCRATCH_SIZE);
        descriptor_set(descriptor, (struct attribute){CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED,
                                                      CUDNN_TYPE_INT32, 1, &(int32_t){0}});
        break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
        set_integer(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, SCRATCH_SIZE);
        break;
    default:
        break;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle)
{
    struct descriptor *descriptor = handle;
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, descriptor != NULL);
    TRY(schema_check_whole(descriptor));
    TRY(complete(descriptor));
    descriptor->is_finalized = true;
    return CUDNN_STATUS_SUCCESS;
}

static bool is_empty_list(cudnnBackendAttributeName_t name)
{
    return name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE || name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE ||
           name == CUDNN_ATTR_ENGINE_KNOB_INFO || name == CUDNN_ATTR_ENGINECFG_KNOB_CHOICES;
}

/* Descriptors are returned by filling in those that the caller has created. */
static cudnnStatus_t copy_out(struct attribute attribute, int64_t count, void *elements)
{
    if (attribute.type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        memcpy(elements, attribute.elements,
               (size_t)count * attribute_element_size(attribute.type));
        return CUDNN_STATUS_SUCCESS;
    }
    struct descriptor **targets = elements;
    struct descriptor *const *sources = attribute.elements;
    for (int64_t i = 0; i < count; i++) {
        REQUIRE(targets[i] != NULL && targets[i]->type == sources[i]->type);
        descriptor_assign(targets[i], sources[i]);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t capacity,
                                       int64_t *count, void *elements)
{
    const struct descriptor *descriptor = handle;
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, descriptor != NULL);
    REQUIRE_ELSE(CUDNN_STATUS_NOT_INITIALIZED, descriptor->is_finalized);
    struct attribute attribute = descriptor_get(descriptor, name);
    if (attribute.count == 0 && !is_empty_list(name)) {
        return numbered_not_supported("a query of the unset attribute", name);
    }
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
                 attribute.count == 0 || attribute.type == type);
    REQUIRE(capacity >= 0);
    capacity = elements != NULL ? capacity : 0; /* with no room, the caller asks for the count */
    int64_t returned = capacity < attribute.count ? capacity : attribute.count;
    if (count != NULL) {
        *count = capacity == 0 ? attribute.count : returned;
    }
    return returned > 0 ? copy_out(attribute, returned, elements) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                  cudnnBackendDescriptor_t pack_handle)
{
    const struct descriptor *plan = plan_handle;
    const struct descriptor *pack = pack_handle;
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, plan != NULL && pack != NULL);
    REQUIRE(plan->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    REQUIRE(pack->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, plan->is_finalized && pack->is_finalized);
    const struct descriptor *config = pointer_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    const struct descriptor *engine = pointer_of(config, CUDNN_ATTR_ENGINECFG_ENGINE);
    return graph_execute(pointer_of(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH), pack, handle);
}
