/*
 * A pipeline frees an output that it has sent on, but keeps its graph, by giving it one element of
 * garbage as its data. The last stage does so to its loss, and may then scale the garbage.
 */
#include "interpose/torch/placeholders.h"

#include <stdatomic.h>

#include "common/base/escape.h"
#include "interpose/call/marks.h"
#include "interpose/callsite/losses.h"
#include "interpose/core/emit.h"
#include "interpose/operators/tensor.h"
#include "interpose/torch/current_stream.h"
#include "interpose/torch/real.h"
#include "interpose/torch/symbols.h"

enum {
    /* More than a pipeline has micro-batches in flight. */
    REMEMBERED_FREES = 1024
};

/* For each freed loss, the number that autograd was to give its next node. */
static atomic_uint_fast64_t next_nodes[REMEMBERED_FREES];
static atomic_uint_fast64_t free_count;
static atomic_bool has_replaced_data;

/* Each parameter points to a tensor, whose only member is its handle. */
EXPORTED void set_data(const void *const *tensor, const void *const *data) __asm__(SET_DATA);
DEFINE_REAL(set_data, SET_DATA);

static bool is_one_number(const struct operator_tensor *tensor)
{
    return dtype_is_float(tensor->access.dtype) &&
           view_size(&tensor->access.view) == tensor->element_size;
}

static bool has_graph(const void *const *tensor, any_function real)
{
    static _Atomic(bool (*)(const void *)) is_leaf;
    if (is_leaf == NULL) {
        is_leaf = (bool (*)(const void *))hook_sibling(&hook_set_data, real, IS_LEAF);
    }
    return is_leaf != NULL && !is_leaf(tensor);
}

static struct memory_facts facts_of(const struct operator_tensor *tensor)
{
    return engine_memory_at(view_range(&tensor->access.view));
}

bool placeholders_are_ruled_out(void)
{
    return tensor_layout_is_known() && !has_replaced_data;
}

bool placeholder_is_at(uint64_t address)
{
    volatile bool is_placeholder = false;
    if (free_count > 0 && guard_is_running()) {
        ESCAPABLE(is_placeholder =
                      engine_memory_at((struct range){address, address + 1}).is_placeholder);
    }
    return is_placeholder;
}

bool loss_was_freed_between(uint64_t earlier_node, uint64_t later_node)
{
    for (size_t i = 0; i < min_u64(free_count, REMEMBERED_FREES); i++) {
        if (earlier_node < next_nodes[i] && next_nodes[i] <= later_node) {
            return true;
        }
    }
    return false;
}

static void remember_free(any_function real)
{
    static _Atomic(uint64_t(*)(void)) next_node;
    if (next_node == NULL) {
        next_node = (uint64_t(*)(void))hook_sibling(&hook_set_data, real, NEXT_NODE_NUMBER);
    }
    next_nodes[free_count++ % REMEMBERED_FREES] = next_node != NULL ? next_node() : 0;
}

static void note_new_data(const void *const *tensor, const void *const *data, any_function real)
{
    struct operator_tensor before = {0};
    struct operator_tensor after = {0};
    if (!tensor_layout_is_known() || tensor_read(*data, &after) != TENSOR_READ ||
        !is_one_number(&after) || !has_graph(tensor, real)) {
        return;
    }
    has_replaced_data = true;
    if (tensor_read(*tensor, &before) != TENSOR_READ || before.data == after.data) {
        return;
    }
    /* A job may also mend its loss in this way. In deterministic mode only the shape tells. */
    if (is_one_number(&before) && before.rank == after.rank && !facts_of(&after).is_unwritten) {
        return;
    }
    emit(&(struct event){EVENT_MEMORY_USE, .memory_use = {USE_PLACEHOLDER, after.data}});
    if (is_one_number(&before) && !facts_of(&before).is_placeholder) {
        remember_free(real);
        losses_note_loss();
        mark_buffer(SINK_LOSS, LOSS_READER, before.access.view, before.access.dtype,
                    (void *)torch_current_stream(NULL, tensor_device(*tensor)));
    }
}

void set_data(const void *const *tensor, const void *const *data)
{
    __typeof__(set_data) *real = REAL(set_data);
    if (guard_is_running()) {
        int job_errno = errno;
        ESCAPABLE(note_new_data(tensor, data, (any_function)real));
        errno = job_errno;
    }
    real(tensor, data);
}
