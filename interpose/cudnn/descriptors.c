#include "interpose/cudnn/descriptors.h"

#include <pthread.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "interpose/cudnn/summary.h"

/* Each type of descriptor uses its own part. None points to another, which may be destroyed. */
struct record {
    struct operation operation;    /* holds every descriptor's type, and a pointwise one's mode */
    struct graph_tensor tensor;    /* a tensor */
    struct pack pack;              /* a variant pack */
    struct graph_summary *summary; /* a graph, heuristics, an engine, its configuration or a plan */
    uint64_t workspace_size;       /* a plan */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table records;

static struct record *record_of(const void *handle)
{
    return table_get(&records, (uintptr_t)handle);
}

static struct record *element_record(struct attribute attribute, int64_t index)
{
    return record_of(((const void *const *)attribute.elements)[index]);
}

static void forget(const void *handle)
{
    struct record *record = table_remove(&records, (uintptr_t)handle);
    if (record != NULL) {
        graph_summary_release(record->summary);
        heap_free(record->operation.operands.items);
        heap_free(record->pack.ids);
        heap_free(record->pack.pointers);
        heap_free(record);
    }
}

void descriptor_created(const void *handle, cudnnBackendDescriptorType_t type)
{
    struct record *record = HEAP_NEW(struct record);
    record->operation.type = type;
    pthread_mutex_lock(&lock);
    forget(handle);
    table_put(&records, (uintptr_t)handle, record);
    pthread_mutex_unlock(&lock);
}

void descriptor_destroyed(const void *handle)
{
    pthread_mutex_lock(&lock);
    forget(handle);
    pthread_mutex_unlock(&lock);
}

/* The first element of an integer, a boolean or an enumeration. */
static int64_t integer_in(struct attribute attribute)
{
    switch (attribute.type) {
    case CUDNN_TYPE_INT64:
        return *(const int64_t *)attribute.elements;
    case CUDNN_TYPE_BOOLEAN:
        return *(const uint8_t *)attribute.elements;
    default:
        return *(const int32_t *)attribute.elements;
    }
}

static bool is_zero(struct attribute attribute)
{
    return attribute.type == CUDNN_TYPE_DOUBLE ? *(const double *)attribute.elements == 0
                                               : *(const float *)attribute.elements == 0;
}

static void set_axes(struct graph_tensor *tensor, int64_t *axes, struct attribute attribute)
{
    if (attribute.type != CUDNN_TYPE_INT64 || attribute.count > CUDNN_DIM_MAX) {
        tensor->is_opaque = true;
    } else {
        tensor->layout.rank = (size_t)attribute.count;
        memcpy(axes, attribute.elements, tensor->layout.rank * sizeof(*axes));
    }
}

static void set_in_tensor(struct graph_tensor *tensor, struct attribute attribute)
{
    switch (attribute.name) {
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
        tensor->id = integer_in(attribute);
        break;
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
        tensor->layout.type = (cudnnDataType_t)integer_in(attribute);
        break;
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
        set_axes(tensor, tensor->layout.sizes, attribute);
        break;
    case CUDNN_ATTR_TENSOR_STRIDES:
        set_axes(tensor, tensor->layout.strides, attribute);
        break;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
        tensor->is_virtual = integer_in(attribute) != 0;
        break;
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE:
        tensor->is_by_value = integer_in(attribute) != 0;
        break;
    case CUDNN_ATTR_TENSOR_VECTOR_COUNT:
        tensor->is_opaque |= integer_in(attribute) != 1;
        break;
    case CUDNN_ATTR_TENSOR_REORDERING_MODE:
        tensor->is_opaque |= integer_in(attribute) != CUDNN_TENSOR_REORDERING_NONE;
        break;
    case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT:
    case CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION:
        break;
    default:
        tensor->is_opaque = true;
    }
}

static void *replace_words(void *old, struct attribute attribute, size_t *count)
{
    *count = (size_t)attribute.count;
    size_t size = *count * sizeof(uint64_t);
    heap_free(old);
    return memcpy(heap_allocate(size), attribute.elements, size);
}

static void set_in_pack(struct pack *pack, struct attribute attribute)
{
    if (attribute.name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) {
        pack->ids = replace_words(pack->ids, attribute, &pack->id_count);
    } else if (attribute.name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
        pack->pointers = replace_words(pack->pointers, attribute, &pack->pointer_count);
    } else if (attribute.name == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) {
        pack->workspace = *(void *const *)attribute.elements;
    } else {
        pack->is_opaque = true;
    }
}

/* Setting an attribute again replaces its tensors. A seed may be a plain number. */
static void set_operands(struct operation *operation, struct attribute attribute)
{
    size_t kept = 0;
    for (size_t i = 0; i < operation->operands.count; i++) {
        if (operation->operands.items[i].attribute != attribute.name) {
            operation->operands.items[kept++] = operation->operands.items[i];
        }
    }
    operation->operands.count = kept;
    for (int64_t i = 0; attribute.type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute.count;
         i++) {
        const struct record *tensor = element_record(attribute, i);
        if (tensor == NULL) {
            operation->is_opaque = true;
            return;
        }
        APPEND(operation->operands, (struct operand){attribute.name, tensor->tensor});
    }
}

static void set_in_operation(struct operation *operation, struct attribute attribute)
{
    switch (role_of(attribute.name)) {
    case ROLE_UNKNOWN:
        operation->is_opaque = true;
        break;
    case ROLE_NONE:
        break;
    case ROLE_BETA:
        operation->has_beta = !is_zero(attribute);
        break;
    case ROLE_SECOND_SCALE:
        operation->has_zero_second_scale = is_zero(attribute);
        break;
    case ROLE_PHASE:
        operation->is_training = integer_in(attribute) == CUDNN_NORM_FWD_TRAINING;
        break;
    case ROLE_POINTWISE_SETTINGS: {
        const struct record *settings = element_record(attribute, 0);
        operation->is_opaque |= settings == NULL;
        operation->pointwise_mode = settings != NULL ? settings->operation.pointwise_mode : 0;
        break;
    }
    default:
        set_operands(operation, attribute);
    }
}

static void share_summary(struct record *target, const struct record *source)
{
    struct graph_summary *summary = source != NULL ? graph_summary_hold(source->summary) : NULL;
    graph_summary_release(target->summary);
    target->summary = summary;
}

static void set_operations(struct record *graph, struct attribute attribute)
{
    graph_summary_release(graph->summary);
    graph->summary = graph_summary_hold(HEAP_NEW(struct graph_summary));
    for (int64_t i = 0; i < attribute.count; i++) {
        const struct record *record = element_record(attribute, i);
        if (record != NULL) {
            graph_summary_add(graph->summary, &record->operation);
        } else {
            graph->summary->is_opaque = true;
        }
    }
}

/* The links in the chain from a graph to its plans. */
static bool carries_graph(cudnnBackendAttributeName_t name)
{
    return name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
           name == CUDNN_ATTR_ENGINE_OPERATION_GRAPH || name == CUDNN_ATTR_ENGINECFG_ENGINE ||
           name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG;
}

static void set_in(struct record *record, struct attribute attribute)
{
    if (record->operation.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
        set_in_tensor(&record->tensor, attribute);
    } else if (record->operation.type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR) {
        set_in_pack(&record->pack, attribute);
    } else if (attribute.name == CUDNN_ATTR_POINTWISE_MODE) {
        record->operation.pointwise_mode = (cudnnPointwiseMode_t)integer_in(attribute);
    } else if (attribute.name == CUDNN_ATTR_OPERATIONGRAPH_OPS) {
        set_operations(record, attribute);
    } else if (attribute.name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
        share_summary(record, NULL);
    } else if (carries_graph(attribute.name)) {
        share_summary(record, element_record(attribute, 0));
    } else {
        set_in_operation(&record->operation, attribute);
    }
}

void descriptor_was_given(const void *handle, struct attribute attribute)
{
    pthread_mutex_lock(&lock);
    struct record *record = record_of(handle);
    if (record != NULL && attribute.count > 0 && attribute.elements != NULL) {
        set_in(record, attribute);
    }
    pthread_mutex_unlock(&lock);
}

void descriptor_handed_out(const void *handle, struct attribute attribute)
{
    pthread_mutex_lock(&lock);
    const struct record *source = carries_graph(attribute.name) ? record_of(handle) : NULL;
    for (int64_t i = 0; i < attribute.count; i++) {
        struct record *target = element_record(attribute, i);
        if (target != NULL) {
            share_summary(target, source);
            target->tensor.is_opaque = true;
            target->operation.is_opaque = true;
        }
    }
    pthread_mutex_unlock(&lock);
}

bool descriptor_is_plan(const void *handle)
{
    pthread_mutex_lock(&lock);
    const struct record *record = record_of(handle);
    bool is_plan =
        record != NULL && record->operation.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    pthread_mutex_unlock(&lock);
    return is_plan;
}

void plan_needs_workspace(const void *plan, uint64_t size)
{
    pthread_mutex_lock(&lock);
    struct record *record = record_of(plan);
    if (record != NULL) {
        record->workspace_size = size;
    }
    pthread_mutex_unlock(&lock);
}

void plan_describe(const void *plan, const void *pack, struct op *op)
{
    static const struct record UNSEEN;
    pthread_mutex_lock(&lock);
    const struct record *plan_record = record_of(plan) != NULL ? record_of(plan) : &UNSEEN;
    const struct record *pack_record = record_of(pack);
    graph_summary_describe(plan_record->summary, pack_record != NULL ? &pack_record->pack : NULL,
                           plan_record->workspace_size, op);
    pthread_mutex_unlock(&lock);
}
