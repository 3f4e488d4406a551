#include "sim/cudnn/descriptor.h"

#include <stdlib.h>
#include <string.h>

size_t attribute_element_size(cudnnBackendAttributeType_t type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return sizeof(int64_t);
    default:
        return sizeof(int32_t);
    }
}

struct descriptor *descriptor_create(cudnnBackendDescriptorType_t type)
{
    struct descriptor *descriptor = sim_allocate(sizeof *descriptor);
    descriptor->type = type;
    return descriptor;
}

static void remove_attribute(struct descriptor *descriptor, struct attribute *attribute)
{
    list_remove(&descriptor->attributes, attribute);
    for (int64_t i = 0; attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute->count;
         i++) {
        descriptor_free(((struct descriptor **)attribute->elements)[i]);
    }
    free(attribute->elements);
    free(attribute);
}

static void remove_attributes(struct descriptor *descriptor)
{
    while (descriptor->attributes.count > 0) {
        remove_attribute(descriptor, descriptor->attributes.items[0]);
    }
    list_clear(&descriptor->attributes);
}

void descriptor_free(struct descriptor *descriptor)
{
    remove_attributes(descriptor);
    free(descriptor);
}

static struct attribute *find(const struct descriptor *descriptor, cudnnBackendAttributeName_t name)
{
    for (size_t i = 0; i < descriptor->attributes.count; i++) {
        struct attribute *attribute = descriptor->attributes.items[i];
        if (attribute->name == name) {
            return attribute;
        }
    }
    return NULL;
}

void descriptor_set(struct descriptor *descriptor, struct attribute attribute)
{
    struct attribute *old = find(descriptor, attribute.name);
    if (old != NULL) {
        remove_attribute(descriptor, old);
    }
    size_t size = (size_t)attribute.count * attribute_element_size(attribute.type);
    attribute.elements = sim_duplicate(attribute.elements, size);
    struct descriptor **children = attribute.elements;
    for (int64_t i = 0; attribute.type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute.count;
         i++) {
        children[i] = descriptor_copy(children[i]);
    }
    list_append(&descriptor->attributes, sim_duplicate(&attribute, sizeof attribute));
}

void descriptor_assign(struct descriptor *target, const struct descriptor *source)
{
    remove_attributes(target);
    for (size_t i = 0; i < source->attributes.count; i++) {
        descriptor_set(target, *(const struct attribute *)source->attributes.items[i]);
    }
    target->is_finalized = source->is_finalized;
}

struct descriptor *descriptor_copy(const struct descriptor *source)
{
    struct descriptor *copy = descriptor_create(source->type);
    descriptor_assign(copy, source);
    return copy;
}

struct attribute descriptor_get(const struct descriptor *descriptor,
                                cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = find(descriptor, name);
    return attribute != NULL ? *attribute : (struct attribute){.name = name};
}

int64_t integer_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name,
                   int64_t fallback)
{
    struct attribute attribute = descriptor_get(descriptor, name);
    int64_t value = 0;
    if (attribute.count == 0) {
        return fallback;
    }
    memcpy(&value, attribute.elements, attribute_element_size(attribute.type));
    return value;
}

double real_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name,
               double fallback)
{
    struct attribute attribute = descriptor_get(descriptor, name);
    if (attribute.count == 0) {
        return fallback;
    }
    return attribute.type == CUDNN_TYPE_DOUBLE ? *(const double *)attribute.elements
                                               : *(const float *)attribute.elements;
}

void *pointer_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name)
{
    struct attribute attribute = descriptor_get(descriptor, name);
    return attribute.count > 0 ? *(void **)attribute.elements : NULL;
}
