#include "reducers/graphs/short_cut.h"

#include "common/results/vitals.h"
#include "reducers/graphs/overwrites.h"
#include "reducers/order/flags.h"
#include "reducers/order/order.h"

/* What an op does to buffers that it does not name. One op of each kind stands for the rest. */
enum vagueness {
    IS_INFERRED = 1 << 0,
    IS_BLIND = 1 << 1,
};

static unsigned vagueness_of(const struct op *op)
{
    unsigned vagueness = op->has_unseen_inputs || op->may_follow_pointers ? IS_BLIND : 0;
    for (size_t i = 0; i < op->access_count; i++) {
        vagueness |= access_is_inferred(&op->accesses[i]) ? IS_INFERRED : 0;
    }
    return vagueness;
}

static bool uses_pinned_memory(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct buffer *allocation = memory_allocation_at(op->accesses[i].view.base);
        if (allocation != NULL && allocation->kind == MEMORY_PINNED) {
            return true;
        }
    }
    return false;
}

static bool is_stop(const struct captured_op *captured, const struct planned_op *planned)
{
    const struct op *op = &captured->op;
    return captured_op_is_always_judged(captured) || planned->waits.count > 0 ||
           planned->is_awaited || op_may_double_gradient(op) || op_may_use_flag(op) ||
           uses_pinned_memory(op);
}

static void count(struct short_cut *cut, const struct captured_op *captured)
{
    cut->counts[captured->counter]++;
    cut->counts[MISSED_UNSAMPLED_OPS]++;
    if (captured->op.has_unseen_inputs) {
        cut->counts[MISSED_UNKNOWN_OPS]++;
    } else if (vagueness_of(&captured->op) & IS_INFERRED) {
        cut->counts[INFERRED_OPS]++;
    }
}

/* The replay that has just been checked has left its marks on each buffer. */
static void add_touches(struct short_cut *cut, const struct op *op, struct table *seen,
                        uint64_t first_index)
{
    for (size_t i = 0; i < op->access_count; i++) {
        struct buffer *buffer = memory_buffer_at(op->accesses[i].view.base);
        if (buffer != NULL && table_get(seen, buffer->serial) == NULL) {
            table_put(seen, buffer->serial, buffer);
            APPEND(cut->touches,
                   ((struct touch){op->accesses[i].view.base, buffer->last_update >= first_index,
                                   buffer->last_new_data >= first_index}));
        }
    }
}

struct short_cut *short_cut_create(const struct plan *plan, uint64_t first_index)
{
    /* These order the ops against the outside one by one. */
    if (plan->calls_host || plan->waits_for_unseen) {
        return NULL;
    }
    struct short_cut *cut = HEAP_NEW(struct short_cut);
    ARRAY_OF(struct repeated_op) ops = {0};
    struct table seen = {0};
    unsigned vagueness = 0;
    for (uint32_t number = 0; number < plan->op_count; number++) {
        const struct planned_op *planned = &plan->ops[number];
        const struct captured_op *captured = plan->recording->ops.items[number];
        if (!planned->runs) {
            continue;
        }
        if (is_stop(captured, planned) || vagueness_of(&captured->op) & ~vagueness) {
            APPEND(cut->stops, number);
            vagueness |= vagueness_of(&captured->op);
        } else {
            count(cut, captured);
        }
        if (!captured->is_mark) {
            cut->last_op = plan_op(plan, number);
            APPEND(ops, cut->last_op);
            add_touches(cut, &captured->op, &seen, first_index);
            cut->branch_ticks[planned->branch] = planned->ticks;
        }
    }
    heap_free(seen.slots);
    cut->pattern = pattern_create(ops.items, ops.count);
    return cut;
}

void short_cut_free(struct short_cut *cut)
{
    if (cut != NULL) {
        order_free_pattern(cut->pattern);
        heap_free(cut->stops.items);
        heap_free(cut->touches.items);
        heap_free(cut);
    }
}

/* What becomes of a tensor's unwritten parts is followed op by op. */
static bool meets_garbage(const struct short_cut *cut)
{
    for (size_t i = 0; i < cut->touches.count; i++) {
        const struct buffer *buffer = memory_buffer_at(cut->touches.items[i].address);
        if (buffer != NULL && buffer->garbage != NULL) {
            return true;
        }
    }
    return false;
}

struct short_cut *short_cut_for_launch(struct short_cut *cut)
{
    if (cut == NULL) {
        return NULL;
    }
    pattern_note_launch(cut->pattern);
    if (pattern_is_stale(cut->pattern)) {
        short_cut_free(cut);
        return NULL;
    }
    return cut;
}

bool short_cut_is_open(struct short_cut *cut, const struct stream *stream)
{
    return order_allows_repeat(cut->pattern, stream, &cut->harmless_work) && !meets_garbage(cut);
}

void short_cut_take(const struct short_cut *cut, struct repeat *repeat)
{
    order_put_off_repeat(cut->pattern, repeat);
    if (cut->last_op.captured != NULL) {
        struct op last = repeat_op(repeat, cut->last_op);
        vitals_note_op(&last);
    }
    uint64_t first_index = repeat->first_index;
    for (size_t i = 0; i < cut->touches.count; i++) {
        const struct touch *touch = &cut->touches.items[i];
        struct buffer *buffer = memory_buffer_at(touch->address);
        if (buffer != NULL) {
            buffer->is_unread_output = false;
            buffer->last_update = touch->is_updated ? first_index : buffer->last_update;
            buffer->last_new_data = touch->gets_new_data ? first_index : buffer->last_new_data;
        }
    }
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        if (cut->counts[counter] > 0) {
            coverage_add(counter, (int64_t)cut->counts[counter]);
        }
    }
}
