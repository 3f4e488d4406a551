#include "interpose/cudnn/backend.h"

#include "interpose/call/issue.h"

/* A failed call would set the last error string, so the guard makes only calls that cannot fail. */
struct op *begin_on_handle(struct call *call, cudnnHandle_t handle)
{
    __typeof__(cudnnGetStream) *get_stream = SIBLING(call, cudnnGetStream);
    cudaStream_t stream = NULL;
    if (handle == NULL || get_stream == NULL) {
        return NULL;
    }
    if (get_stream(handle, &stream) != CUDNN_STATUS_SUCCESS) {
        call_note_failed_query(call, "cudnnGetStream");
        return NULL;
    }
    return issue_begin(call, stream);
}

/* Arguments are read only once the library has accepted them. */
void on_create_descriptor(struct call *call, cudnnBackendDescriptorType_t type,
                          const cudnnBackendDescriptor_t *descriptor)
{
    if (call_has_succeeded(call)) {
        descriptor_created(*descriptor, type);
    }
}

void on_set_attribute(struct call *call, cudnnBackendDescriptor_t descriptor,
                      struct attribute attribute)
{
    if (call_has_succeeded(call)) {
        descriptor_was_given(descriptor, attribute);
    }
}

void on_get_attribute(struct call *call, cudnnBackendDescriptor_t descriptor,
                      struct attribute attribute, const int64_t *count)
{
    if (attribute.type == CUDNN_TYPE_BACKEND_DESCRIPTOR && attribute.elements != NULL &&
        call_has_succeeded(call)) {
        attribute.count = count != NULL && *count < attribute.count ? *count : attribute.count;
        descriptor_handed_out(descriptor, attribute);
    }
}

void on_finalize(struct call *call, cudnnBackendDescriptor_t descriptor)
{
    if (!call_has_succeeded(call) || !descriptor_is_plan(descriptor)) {
        return;
    }
    __typeof__(cudnnBackendGetAttribute) *get = SIBLING(call, cudnnBackendGetAttribute);
    int64_t count = 0;
    int64_t size = 0;
    if (get != NULL && get(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                           1, &count, &size) == CUDNN_STATUS_SUCCESS) {
        plan_needs_workspace(descriptor, (uint64_t)size);
    }
}

void on_execute(struct call *call, cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                cudnnBackendDescriptor_t pack)
{
    struct op *op = begin_on_handle(call, handle);
    if (op != NULL) {
        plan_describe(plan, pack, op);
        issue_submit(call, SEEN_LAUNCHES);
    }
}
