#include "reducers/graphs/hidden_ops.h"

#include "reducers/graphs/outline.h"
#include "reducers/provenance/placement.h"

static bool is_hidden_from(const struct outline *outline, uint32_t write, uint32_t reader)
{
    const struct link *link = &outline->flow->links.items[write];
    const struct planned_op *ops = outline->plan->ops;
    return link->access->dtype != DTYPE_OTHER && outline->showings[write] != SHOWN &&
           (outline->showings[write] == HIDDEN_ACROSS_STRETCHES ||
            ops[link->op].stretch == ops[reader].stretch);
}

static void mark_sources(const struct outline *outline, const struct link *write, bool *feeds)
{
    const struct graph_flow *flow = outline->flow;
    const struct link *links = &flow->links.items[flow->ops[write->op].first_link];
    size_t count = plan_op(outline->plan, write->op).captured->access_count;
    for (const struct link *read = links; read < links + count; read++) {
        for (uint32_t i = 0; i < read->source_count && links_mix(read, write); i++) {
            uint32_t source = flow->sources.items[read->first_source + i];
            feeds[source] |= is_hidden_from(outline, source, write->op);
        }
    }
}

static struct placed_op op_beside(const struct op *captured, struct placed_op later,
                                  uint32_t distance)
{
    struct op_label label = later.label;
    label.name = captured->name;
    label.site = captured->site;
    label.scope = scope_in_replay(captured->scope, (struct scope){0}, label.scope.replay_site);
    label.scope.region = later.label.scope.region;
    return (struct placed_op){label, later.index - distance};
}

void list_hidden_ops(const struct hidden_ops *hidden, uint32_t link, struct placed_op op,
                     struct placement *placement)
{
    const struct outline *outline = CONTAINER_OF(hidden, const struct outline, hidden);
    const struct link *links = outline->flow->links.items;
    bool *feeds = heap_allocate((link + 1) * sizeof(bool));
    feeds[link] = true;
    uint32_t listed = links[link].op;
    for (uint32_t write = link + 1; write-- > 0;) {
        if (!feeds[write]) {
            continue;
        }
        mark_sources(outline, &links[write], feeds);
        if (links[write].op != listed) {
            listed = links[write].op;
            const struct op *captured = plan_op(outline->plan, listed).captured;
            placement_add_suspect(placement, op_beside(captured, op, links[link].op - listed));
        }
    }
    heap_free(feeds);
}
