#include "reducers/graphs/scan_layout.h"

#include "reducers/scan/held.h"
#include "reducers/scan/queue.h"

/* In ops. */
enum {
    SMALLEST_BLOCK = 8, /* smaller ones, such as the layers of a Sequential, share a stretch */
    SHARED_STRETCH = 20,
    STRETCH_OUTSIDE_BLOCKS = 32,
    LONGEST_STRETCH = 256
};

/* Ops in a row that belong to one block, or to none, in one phase. */
struct part {
    size_t end;
    uint32_t op_count;
    const char *block;
    enum phase phase;
};

static const struct captured_op *work_at(const struct plan *plan, size_t number)
{
    const struct captured_op *captured = plan->recording->ops.items[number];
    return plan->ops[number].runs && !captured->is_mark ? captured : NULL;
}

static struct part part_from(const struct plan *plan, size_t start)
{
    struct part part = {.end = start};
    for (; part.end < plan->op_count; part.end++) {
        const struct captured_op *captured = work_at(plan, part.end);
        if (captured == NULL) {
            continue;
        }
        const struct scope *scope = &captured->op.scope;
        /* Autograd's own nodes, such as those that store gradients, are in no module. */
        bool is_aside = scope->module == NULL && scope->node != NULL;
        const char *block = is_aside ? part.block : block_of(scope);
        if (part.op_count > 0 && (block != part.block || scope->phase != part.phase)) {
            break;
        }
        part = (struct part){part.end, part.op_count + 1, block, scope->phase};
    }
    return part;
}

static uint32_t longest_stretch_in(struct part part)
{
    if (part.phase == PHASE_OPTIMIZER) {
        return UINT32_MAX;
    }
    return part.block != NULL ? LONGEST_STRETCH : STRETCH_OUTSIDE_BLOCKS;
}

static bool is_cut_between(struct part part, struct part next, uint32_t length)
{
    return max_u64(part.op_count, next.op_count) >= SMALLEST_BLOCK || length >= SHARED_STRETCH;
}

void plan_cut_into_stretches(struct plan *plan)
{
    uint32_t stretch = 0;
    uint32_t length = 0;
    bool is_cut_due = false;
    struct part part = part_from(plan, 0);
    struct planned_op *previous = NULL;
    for (size_t number = 0; number < plan->op_count; number++) {
        struct planned_op *planned = &plan->ops[number];
        if (number == part.end) {
            struct part next = part_from(plan, number);
            is_cut_due |= is_cut_between(part, next, length);
            part = next;
        }
        if (work_at(plan, number) != NULL) {
            is_cut_due |= length >= longest_stretch_in(part);
            if (is_cut_due && previous != NULL && previous->position_after != NO_POSITION) {
                previous->ends_stretch = true;
                stretch++;
                length = 0;
                is_cut_due = false;
            }
            length++;
            previous = planned;
        }
        planned->stretch = stretch;
    }
}

static void keep(struct scan_layout *layout, uint32_t position)
{
    if (position < layout->position_count && layout->numbers[position] == NO_POSITION) {
        layout->numbers[position] = layout->node_count++;
    }
}

struct scan_layout scan_layout_for(const struct plan *plan)
{
    struct scan_layout layout = {heap_allocate(plan->position_count * sizeof(uint32_t)),
                                 plan->position_count, 0};
    for (uint32_t position = 0; position < layout.position_count; position++) {
        layout.numbers[position] = NO_POSITION;
    }
    keep(&layout, START_POSITION);
    bool has_later[MAX_BRANCHES] = {false};
    for (size_t number = plan->op_count; number-- > 0;) {
        const struct planned_op *planned = &plan->ops[number];
        const struct captured_op *captured = plan->recording->ops.items[number];
        if (planned->runs && (captured->is_mark || captured->communicator != 0)) {
            keep(&layout, planned->position_before);
        }
        if (work_at(plan, number) == NULL) {
            continue;
        }
        if (planned->ends_stretch || captured->communicator != 0 || !has_later[planned->branch]) {
            keep(&layout, planned->position_after);
        }
        has_later[planned->branch] = true;
    }
    return layout;
}

uint32_t scan_layout_node(const struct scan_layout *layout, uint32_t position)
{
    if (layout->numbers == NULL) {
        return position < AFTER_GRAPH ? position : NO_POSITION;
    }
    return position < layout->position_count ? layout->numbers[position] : NO_POSITION;
}

void scan_poster_post(const struct scan_poster *poster, uint32_t position,
                      struct scan_list *requests)
{
    if (position == AFTER_GRAPH) {
        held_scans_add(poster->stream, requests);
        return;
    }
    uint32_t node = scan_layout_node(poster->layout, position);
    bool has_place = poster->first_place != SCAN_NO_PLACE && node != NO_POSITION;
    /* With few nodes, scans are not posted in step with the ops, and show nothing of those. */
    struct stream *stream = poster->stream;
    uint64_t tick = poster->layout->numbers != NULL ? poster->tick_of_launch
                                                    : clock_last(&stream->clock, stream->lane).tick;
    scan_queue_post(stream, requests, has_place ? poster->first_place + node : SCAN_NO_PLACE, tick);
}
