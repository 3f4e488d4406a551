/*
 * A record of each live descriptor of cuDNN's graph API, kept from the job's own successful calls.
 * A plan cannot be asked for its tensors without calls that may fail, which the job would see.
 */
#ifndef GUARD_CUDNN_DESCRIPTORS_H
#define GUARD_CUDNN_DESCRIPTORS_H

#include <cudnn.h>

#include "common/model/op.h"

struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *elements;
};

void descriptor_created(const void *handle, cudnnBackendDescriptorType_t type);
void descriptor_destroyed(const void *handle);
void descriptor_was_given(const void *handle, struct attribute attribute);

/* The library has filled in the descriptors that are this attribute's elements. */
void descriptor_handed_out(const void *handle, struct attribute attribute);

bool descriptor_is_plan(const void *handle);
void plan_needs_workspace(const void *plan, uint64_t size);
void plan_describe(const void *plan, const void *pack, struct op *op);

#endif
