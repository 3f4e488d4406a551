#include "reducers/graphs/plan.h"

#include "common/base/heap.h"

/* For each branch, 1 + the index of its last op that comes first; 0 for none. */
struct past {
    uint32_t ops[MAX_BRANCHES];
};

/* What is worked out about a node. */
struct notes {
    struct span *owner;
    const struct captured_op *is_before;
    bool leads_to_last;
    struct past past;
};

/* The nodes of one call, or of one group of collectives. */
struct span {
    size_t first_op;
    size_t op_count;
    const struct graph_node *first_work;
    const struct graph_node *last_work;
    bool has_loose_work; /* which last_work does not wait for */
};

struct planner {
    struct plan *plan;
    const struct topology *topology;
    struct notes *notes;
    struct span *spans; /* by the index of their first op */
    struct past branches[MAX_BRANCHES];
};

static bool find_nodes(const struct planner *planner, struct frontier frontier, node_list *found)
{
    found->count = 0;
    for (size_t i = 0; i < frontier.count; i++) {
        struct graph_node *node =
            table_get(&planner->topology->by_handle, (uintptr_t)frontier.nodes[i]);
        if (node == NULL) {
            return false;
        }
        APPEND(*found, node);
    }
    return true;
}

static bool claim_nodes(struct planner *planner, const struct captured_op *captured,
                        struct span *span)
{
    node_list nodes = {0};
    bool is_there = find_nodes(planner, captured->before, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        planner->notes[nodes.items[i]->index].is_before = captured;
    }
    is_there = is_there && find_nodes(planner, captured->after, &nodes);
    while (is_there && nodes.count > 0) {
        const struct graph_node *node = nodes.items[--nodes.count];
        struct notes *notes = &planner->notes[node->index];
        if (notes->owner == NULL && notes->is_before != captured) {
            notes->owner = span;
            for (size_t i = 0; i < node->dependencies.count; i++) {
                APPEND(nodes, node->dependencies.items[i]);
            }
        }
    }
    heap_free(nodes.items);
    return is_there;
}

static bool claim_all_nodes(struct planner *planner)
{
    const struct recording *recording = planner->plan->recording;
    struct span *span = NULL;
    for (size_t i = 0; i < recording->ops.count; i++) {
        const struct captured_op *captured = recording->ops.items[i];
        if (span == NULL || !captured->joins_previous) {
            span = &planner->spans[i];
            span->first_op = i;
        }
        span->op_count++;
        if (!captured->is_mark && !claim_nodes(planner, captured, span)) {
            return false;
        }
    }
    return true;
}

/* False for work that no captured op put there. */
static bool find_ends_of_spans(struct planner *planner)
{
    struct plan *plan = planner->plan;
    for (size_t i = planner->topology->count; i-- > 0;) {
        const struct graph_node *node = planner->topology->sorted.items[i];
        struct notes *notes = &planner->notes[node->index];
        struct span *span = notes->owner;
        if (span == NULL) {
            plan->waits_for_unseen |= node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT;
            plan->lets_outside_in |= node->type != CU_GRAPH_NODE_TYPE_EMPTY;
            if (node_does_work(node)) {
                return false;
            }
            continue;
        }
        for (size_t j = 0; j < node->dependents.count; j++) {
            const struct notes *later = &planner->notes[node->dependents.items[j]->index];
            notes->leads_to_last |= later->owner == span && later->leads_to_last;
        }
        if (node_does_work(node)) {
            if (span->last_work == NULL) {
                span->last_work = node;
                notes->leads_to_last = true;
            }
            span->first_work = node;
            span->has_loose_work |= !notes->leads_to_last;
        }
    }
    return true;
}

/* The first branch whose last op comes before this one anyway. Order is never made up. */
static uint32_t free_branch(const struct planner *planner, const struct past *past)
{
    uint32_t branch = 0;
    while (branch < MAX_BRANCHES && planner->branches[branch].ops[branch] != past->ops[branch]) {
        branch++;
    }
    return branch;
}

/* False if the order of capture is no order that the ops can run in. */
static bool add_waits(struct planner *planner, size_t index, const struct past *past)
{
    struct planned_op *op = &planner->plan->ops[index];
    const struct past *known = &planner->branches[op->branch];
    for (uint32_t branch = 0; branch < MAX_BRANCHES; branch++) {
        if (past->ops[branch] > index) {
            return false;
        }
        if (past->ops[branch] > known->ops[branch]) {
            APPEND(op->waits, past->ops[branch] - 1);
            planner->plan->ops[past->ops[branch] - 1].is_awaited = true;
        }
    }
    return true;
}

static bool place_span(struct planner *planner, const struct span *span, struct past *past)
{
    struct plan *plan = planner->plan;
    uint32_t branch = free_branch(planner, past);
    if (branch == MAX_BRANCHES) {
        return false;
    }
    for (size_t i = span->first_op; i < span->first_op + span->op_count; i++) {
        plan->ops[i] = (struct planned_op){
            .runs = true,
            .position_before = position_before(span->first_work),
            .position_after = span->has_loose_work ? NO_POSITION : position_after(span->last_work),
            .branch = branch,
        };
    }
    if (!add_waits(planner, span->first_op, past)) {
        return false;
    }
    past->ops[branch] = (uint32_t)(span->first_op + span->op_count);
    planner->branches[branch] = *past;
    plan->branch_count = (uint32_t)max_u64(plan->branch_count, branch + 1);
    return true;
}

static void place_host_node(struct plan *plan, const struct past *past)
{
    plan->calls_host = true;
    for (uint32_t branch = 0; branch < plan->branch_count; branch++) {
        if (past->ops[branch] != 0) {
            plan->ops[past->ops[branch] - 1].precedes_host = true;
        }
    }
}

static bool place_spans(struct planner *planner)
{
    for (size_t i = 0; i < planner->topology->count; i++) {
        const struct graph_node *node = planner->topology->sorted.items[i];
        struct notes *notes = &planner->notes[node->index];
        for (size_t j = 0; j < node->dependencies.count; j++) {
            const struct past *earlier = &planner->notes[node->dependencies.items[j]->index].past;
            for (uint32_t branch = 0; branch < planner->plan->branch_count; branch++) {
                notes->past.ops[branch] =
                    (uint32_t)max_u64(notes->past.ops[branch], earlier->ops[branch]);
            }
        }
        if (notes->owner == NULL && node->type == CU_GRAPH_NODE_TYPE_HOST) {
            place_host_node(planner->plan, &notes->past);
        }
        bool ends_span = notes->owner != NULL && notes->owner->last_work == node;
        if (ends_span && !place_span(planner, notes->owner, &notes->past)) {
            return false;
        }
    }
    return true;
}

/* A mark has no node. It is scanned behind the one node that its stream had got to. */
static void place_marks(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    node_list nodes = {0};
    for (size_t i = 0; i < plan->op_count; i++) {
        const struct captured_op *captured = plan->recording->ops.items[i];
        if (!captured->is_mark) {
            continue;
        }
        uint32_t position = captured->before.count == 0 ? START_POSITION : NO_POSITION;
        if (find_nodes(planner, captured->before, &nodes) && nodes.count == 1) {
            position = position_after(nodes.items[0]);
        }
        plan->ops[i] = (struct planned_op){
            .runs = true, .position_before = position, .position_after = NO_POSITION};
    }
    heap_free(nodes.items);
}

static void count_ticks(struct plan *plan)
{
    uint32_t ticks[MAX_BRANCHES] = {0};
    for (size_t i = 0; i < plan->op_count; i++) {
        struct planned_op *planned = &plan->ops[i];
        ticks[planned->branch] += planned->runs && !plan->recording->ops.items[i]->is_mark;
        planned->ticks = ticks[planned->branch];
    }
}

struct plan *plan_create(struct recording *recording, const struct topology *topology)
{
    if (recording == NULL || recording->is_unknown) {
        return NULL;
    }
    struct plan *plan = HEAP_NEW(struct plan);
    recording->references++;
    *plan = (struct plan){
        .recording = recording,
        .ops = heap_allocate(recording->ops.count * sizeof(struct planned_op)),
        .op_count = recording->ops.count,
        .branch_count = 1,
        .position_count = position_count(topology),
    };
    struct planner *planner = HEAP_NEW(struct planner);
    planner->plan = plan;
    planner->topology = topology;
    planner->notes = heap_allocate(topology->count * sizeof(struct notes));
    planner->spans = heap_allocate(recording->ops.count * sizeof(struct span));
    if (claim_all_nodes(planner) && find_ends_of_spans(planner) && place_spans(planner)) {
        place_marks(planner);
        count_ticks(plan);
    } else {
        plan_free(plan);
        plan = NULL;
    }
    heap_free(planner->notes);
    heap_free(planner->spans);
    heap_free(planner);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (plan == NULL) {
        return;
    }
    for (size_t i = 0; i < plan->op_count; i++) {
        heap_free(plan->ops[i].waits.items);
    }
    recording_release(plan->recording);
    heap_free(plan->ops);
    heap_free(plan);
}
