/* Handlers for cuDNN's graph API. */
#ifndef GUARD_CUDNN_BACKEND_H
#define GUARD_CUDNN_BACKEND_H

#include "interpose/call/call.h"
#include "interpose/cudnn/descriptors.h"

/* Begins an op on the handle's stream, as issue_begin does. */
struct op *begin_on_handle(struct call *call, cudnnHandle_t handle);

void on_create_descriptor(struct call *call, cudnnBackendDescriptorType_t type,
                          const cudnnBackendDescriptor_t *descriptor);
void on_set_attribute(struct call *call, cudnnBackendDescriptor_t descriptor,
                      struct attribute attribute);

/* The attribute's count is the room that the caller has. */
void on_get_attribute(struct call *call, cudnnBackendDescriptor_t descriptor,
                      struct attribute attribute, const int64_t *count);
void on_finalize(struct call *call, cudnnBackendDescriptor_t descriptor);
void on_execute(struct call *call, cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                cudnnBackendDescriptor_t pack);

#endif
