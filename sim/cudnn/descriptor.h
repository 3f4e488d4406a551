/* A descriptor of the graph API: a type and a list of attributes. */
#ifndef SIM_CUDNN_DESCRIPTOR_H
#define SIM_CUDNN_DESCRIPTOR_H

#include "sim/cudnn/library.h"

struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    void *elements;
};

/* It holds private copies of the descriptors that it was given, so those may be destroyed. */
struct descriptor {
    cudnnBackendDescriptorType_t type;
    bool is_finalized;
    struct list attributes;
};

struct descriptor *descriptor_create(cudnnBackendDescriptorType_t type);
struct descriptor *descriptor_copy(const struct descriptor *source);
void descriptor_assign(struct descriptor *target, const struct descriptor *source);
void descriptor_free(struct descriptor *descriptor);

size_t attribute_element_size(cudnnBackendAttributeType_t type);
void descriptor_set(struct descriptor *descriptor, struct attribute attribute);

/* One that was never set has no elements. */
struct attribute descriptor_get(const struct descriptor *descriptor,
                                cudnnBackendAttributeName_t name);

/* The first element, or the fallback. Integers, booleans and enumerations count as integers. */
int64_t integer_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name,
                   int64_t fallback);
double real_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name,
               double fallback);
void *pointer_of(const struct descriptor *descriptor, cudnnBackendAttributeName_t name);

/* What the documentation lets a program set, and what it must set. */
cudnnStatus_t schema_check_type(cudnnBackendDescriptorType_t type);
cudnnStatus_t schema_check_attribute(const struct descriptor *descriptor,
                                     struct attribute attribute);
cudnnStatus_t schema_check_whole(const struct descriptor *descriptor);

/* Whether an engine could run this operation graph. */
cudnnStatus_t graph_check(const struct descriptor *graph);
cudnnStatus_t graph_execute(const struct descriptor *graph, const struct descriptor *pack,
                            cudnnHandle_t handle);

#endif
