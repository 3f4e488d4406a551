#include "reducers/graphs/graph_flow.h"

enum {
    /* A buffer that is filled column by column would make each write meet all earlier ones. */
    CROWD_SIZE = 64
};

static struct intervals current; /* the writes that can still be read; empty between graphs */

struct tracer {
    const struct plan *plan;
    const struct scan_layout *layout;
    struct graph_flow *flow;
    uint32_t *scanned_after; /* for each op, the op that its node lies behind */
    uint32_t *pasts;         /* for each op and branch, 1 + the last op that comes first */
    struct interval *writes; /* for each link */
    struct interval_list found;
};

static bool has_node(const struct tracer *tracer, uint32_t position)
{
    return position == AFTER_GRAPH || scan_layout_node(tracer->layout, position) != NO_POSITION;
}

static const struct captured_op *captured_at(const struct tracer *tracer, uint32_t number)
{
    return tracer->plan->recording->ops.items[number];
}

static void find_nodes_behind(struct tracer *tracer)
{
    const struct plan *plan = tracer->plan;
    struct {
        uint32_t position;
        uint32_t op;
    } next[MAX_BRANCHES];
    for (uint32_t branch = 0; branch < MAX_BRANCHES; branch++) {
        next[branch].position = NO_POSITION;
        next[branch].op = 0;
    }
    for (uint32_t number = (uint32_t)plan->op_count; number-- > 0;) {
        const struct planned_op *planned = &plan->ops[number];
        uint32_t own = planned->position_after;
        tracer->flow->ops[number].position_after = NO_POSITION;
        if (!planned->runs || captured_at(tracer, number)->is_mark) {
            continue;
        }
        __typeof__(*next) *node = &next[planned->branch];
        if (has_node(tracer, own) && own != node->position) {
            node->position = own;
            node->op = number;
        }
        if (own == node->position || (own != NO_POSITION && !plan->lets_outside_in)) {
            tracer->flow->ops[number].position_after = node->position;
            tracer->scanned_after[number] = node->op;
        }
        if (captured_at(tracer, number)->op.may_write_anywhere) {
            node->position = NO_POSITION;
        }
    }
}

static uint32_t *past_of(const struct tracer *tracer, uint32_t number)
{
    return &tracer->pasts[(size_t)number * tracer->plan->branch_count];
}

static void join_past(const struct tracer *tracer, uint32_t number, uint32_t earlier)
{
    uint32_t *past = past_of(tracer, number);
    for (uint32_t branch = 0; branch < tracer->plan->branch_count; branch++) {
        past[branch] = (uint32_t)max_u64(past[branch], past_of(tracer, earlier)[branch]);
    }
    uint32_t branch = tracer->plan->ops[earlier].branch;
    past[branch] = (uint32_t)max_u64(past[branch], earlier + 1);
}

static void find_pasts(const struct tracer *tracer)
{
    uint32_t ends[MAX_BRANCHES] = {0};
    for (uint32_t number = 0; number < tracer->plan->op_count; number++) {
        const struct planned_op *planned = &tracer->plan->ops[number];
        if (!planned->runs || captured_at(tracer, number)->is_mark) {
            continue;
        }
        if (ends[planned->branch] > 0) {
            join_past(tracer, number, ends[planned->branch] - 1);
        }
        for (size_t i = 0; i < planned->waits.count; i++) {
            join_past(tracer, number, planned->waits.items[i]);
        }
        ends[planned->branch] = number + 1;
    }
}

static uint32_t found_link(const struct tracer *tracer, size_t index)
{
    return (uint32_t)(tracer->found.items[index] - tracer->writes);
}

static void trace_read(struct tracer *tracer, struct link *read)
{
    struct graph_flow *flow = tracer->flow;
    intervals_find(&current, view_range(&read->access->view), &tracer->found);
    read->first_source = (uint32_t)flow->sources.count;
    for (size_t i = 0; i < tracer->found.count; i++) {
        const struct access *written = flow->links.items[found_link(tracer, i)].access;
        if (written->captured_in == read->access->captured_in &&
            view_overlap(&written->view, &read->access->view) != OVERLAP_NO) {
            APPEND(flow->sources, found_link(tracer, i));
            read->source_count++;
        }
    }
    const struct planned_op *planned = &tracer->plan->ops[read->op];
    bool comes_from_outside =
        tracer->found.count == 0 && !read->access->is_first_use && !tracer->plan->lets_outside_in;
    read->is_ready_before = has_node(tracer, planned->position_before) || comes_from_outside;
}

static void overwrite(struct tracer *tracer, uint32_t number, const struct link *later)
{
    struct link *earlier = &tracer->flow->links.items[number];
    const struct access *old = earlier->access;
    const struct access *new = later->access;
    bool is_crowded = tracer->found.count > CROWD_SIZE;
    bool is_next_tenant = new->captured_in != NULL &&new->captured_in != old->captured_in;
    if (!is_crowded && !is_next_tenant && view_overlap(&old->view, &new->view) == OVERLAP_NO) {
        return;
    }
    uint32_t passed = past_of(tracer, later->op)[tracer->plan->ops[earlier->op].branch];
    bool may_return = is_crowded && tracer->scanned_after[earlier->op] != earlier->op;
    if (later->op != earlier->op && (passed <= tracer->scanned_after[earlier->op] || may_return)) {
        earlier->is_intact_after = false;
    }
    bool replaces = new->certainty != CERTAINTY_UNKNOWN && !access_is_somewhere(new) &&
                    view_covers(&new->view, &old->view);
    earlier->is_overwritten = is_next_tenant || replaces;
    if (earlier->is_overwritten || is_crowded) {
        intervals_remove(&current, &tracer->writes[number]);
    }
}

static void trace_write(struct tracer *tracer, uint32_t number)
{
    struct link *write = &tracer->flow->links.items[number];
    tracer->writes[number].range = view_range(&write->access->view);
    intervals_find(&current, tracer->writes[number].range, &tracer->found);
    for (size_t i = 0; i < tracer->found.count; i++) {
        overwrite(tracer, found_link(tracer, i), write);
    }
    if (write->access->certainty != CERTAINTY_UNKNOWN) {
        write->is_intact_after = tracer->flow->ops[write->op].position_after != NO_POSITION;
        intervals_insert(&current, &tracer->writes[number]);
    }
}

static void trace_op(struct tracer *tracer, uint32_t number)
{
    const struct op *op = &captured_at(tracer, number)->op;
    struct op_reach *reach = &tracer->flow->ops[number];
    uint32_t own = tracer->plan->ops[number].position_before;
    reach->position_before = has_node(tracer, own) ? own : START_POSITION;
    for (uint32_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].direction & READS && op->accesses[i].certainty != CERTAINTY_UNKNOWN) {
            trace_read(tracer, &tracer->flow->links.items[reach->first_link + i]);
        }
    }
    for (uint32_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].direction & WRITES) {
            trace_write(tracer, reach->first_link + i);
        }
    }
}

static struct graph_flow *list_links(const struct plan *plan)
{
    struct graph_flow *flow = HEAP_NEW(struct graph_flow);
    flow->ops = heap_allocate(plan->op_count * sizeof(struct op_reach));
    for (uint32_t number = 0; number < plan->op_count; number++) {
        const struct op *op = &plan->recording->ops.items[number]->op;
        flow->ops[number].first_link = (uint32_t)flow->links.count;
        for (size_t i = 0; i < op->access_count && plan->ops[number].runs; i++) {
            APPEND(flow->links, ((struct link){.access = &op->accesses[i], .op = number}));
        }
    }
    return flow;
}

struct graph_flow *graph_flow_create(const struct plan *plan, const struct scan_layout *layout)
{
    struct tracer tracer = {.plan = plan, .layout = layout, .flow = list_links(plan)};
    tracer.scanned_after = heap_allocate(plan->op_count * sizeof(uint32_t));
    tracer.pasts = heap_allocate(plan->op_count * plan->branch_count * sizeof(uint32_t));
    tracer.writes = heap_allocate(tracer.flow->links.count * sizeof(struct interval));
    find_nodes_behind(&tracer);
    find_pasts(&tracer);
    for (uint32_t number = 0; number < plan->op_count; number++) {
        if (plan->ops[number].runs) {
            trace_op(&tracer, number);
        }
    }
    intervals_find(&current, RANGE_OF_EVERYTHING, &tracer.found);
    for (size_t i = 0; i < tracer.found.count; i++) {
        intervals_remove(&current, tracer.found.items[i]);
    }
    heap_free((void *)tracer.found.items);
    heap_free(tracer.writes);
    heap_free(tracer.pasts);
    heap_free(tracer.scanned_after);
    return tracer.flow;
}

void graph_flow_free(struct graph_flow *flow)
{
    if (flow != NULL) {
        heap_free(flow->ops);
        heap_free(flow->links.items);
        heap_free(flow->sources.items);
        heap_free(flow);
    }
}
