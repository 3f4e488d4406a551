/* What the guard keeps for each thread that calls CUDA. It lives on the heap, to keep TLS small. */
#ifndef GUARD_THREAD_H
#define GUARD_THREAD_H

#include "common/launch/launch.h"
#include "common/loader/native_stacks.h"
#include "interpose/call/handles.h"
#include "interpose/callsite/backward.h"
#include "interpose/callsite/place.h"
#include "interpose/core/hook.h"
#include "interpose/kernels/kernel.h"
#include "interpose/nccl/group.h"
#include "interpose/operators/stack.h"
#include "interpose/torch/query_source.h"

struct thread {
    uint64_t serial;
    bool has_called;
    bool has_issued_work;
    struct range nccl_code; /* of the library, if that made its first call */
    struct op op;
    struct launch launch;      /* of that op */
    uint64_t *own_stream_keys; /* of its per-thread default streams, one for each context */
    size_t own_stream_count;
    size_t own_stream_capacity;
    struct collective_group group;
    struct iterator_snapshot iterator;
    struct operator_stack operators;
    struct autograd_state autograd;
    enum root root; /* of the backward pass that it began last */
    struct recent_events recent_events;
    uint64_t last_block; /* where PyTorch last allocated on this thread */
    struct range last_pool_allocation;
    struct pinned_request pinned_request;
    struct recent_places recent_places;
    struct clock spare_clock; /* storage for its next wait */
    struct native_stacks native_stacks;
    struct recent_streams recent_streams;
    struct recent_kernels recent_kernels;
};

extern HANDLER_LOCAL struct thread *current_thread;
struct thread *thread_create(void) __attribute__((cold, returns_nonnull));

static inline struct thread *this_thread(void)
{
    return current_thread != NULL ? current_thread : thread_create();
}

#endif
