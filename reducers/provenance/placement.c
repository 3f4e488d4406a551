#include "reducers/provenance/placement.h"

#include <limits.h>
#include <string.h>

enum {
    MASK_TO_SOFTMAX = 3 /* ops: it is added to the scores, and those may be cast */
};

enum mark {
    FEEDS_HARM = 1 << 0,
    FEEDS_CLEAN = 1 << 1,
    IS_CLEARED = 1 << 2,
};

struct trace {
    uint64_t explains; /* a bit for each of the first bad nodes that go back to it */
    unsigned marks;
    unsigned nearness_to_softmax; /* 0 if it is too far ahead of any to be a mask */
};

/* The nodes of the harm's step and of the one before, whose gradients may have spoilt weights. */
struct search {
    uint64_t first;
    uint64_t end;
    uint64_t harm;
    struct trace *traces;
    uint64_t bad_nodes[sizeof(uint64_t) * CHAR_BIT];
    size_t bad_count;
};

static struct trace *trace_of(const struct search *search, uint64_t node)
{
    return &search->traces[node - search->first];
}

static const struct flow_op *op_of(uint64_t node)
{
    return dataflow_op_of(dataflow_node(node));
}

static struct search open_search(uint64_t harm)
{
    uint32_t step = dataflow_node(harm)->step;
    struct search search = {.first = harm, .end = harm + 1, .harm = harm};
    while (search.first > dataflow_oldest() && dataflow_node(search.first - 1)->step + 1 >= step) {
        search.first--;
    }
    while (search.end <= dataflow_newest() && dataflow_node(search.end)->step <= step + 1) {
        search.end++;
    }
    search.traces = heap_allocate((search.end - search.first) * sizeof(*search.traces));
    return search;
}

/* The node's input at that position among its op's, or NULL if it is not one of the search. */
static const struct flow_edge *input_of(const struct search *search, uint64_t node, size_t position)
{
    const struct flow_edge *edge = dataflow_edge(op_of(node)->first_edge + position);
    uint16_t group = dataflow_node(node)->group;
    bool mixes = edge != NULL && (group == 0 || edge->group == 0 || edge->group == group);
    return mixes && edge->node >= search->first ? edge : NULL;
}

static bool is_mask(const struct search *search, uint64_t node)
{
    const struct scan_result *result = &dataflow_sighting(node)->result;
    return node != search->harm && trace_of(search, node)->nearness_to_softmax > 0 &&
           result->nan_count + result->inf_count == result->negative_inf_count;
}

static void clear_node(const struct search *search, uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    const struct flow_op *op = op_of(number);
    struct trace *trace = trace_of(search, number);
    /* One clean number says little of its inputs: a loss leaves out some of what it is given. */
    bool clears_inputs =
        node->state != NODE_BAD &&
        (trace->marks & FEEDS_CLEAN || (node->state == NODE_CLEAN && node_element_count(node) > 1));
    if (node->state == NODE_BAD ? is_mask(search, number)
                                : clears_inputs || node->state == NODE_CLEAN) {
        trace->marks |= IS_CLEARED;
    }
    unsigned nearness = op->effect == EFFECT_SOFTMAX && !op->is_probe ? MASK_TO_SOFTMAX + 1
                                                                      : trace->nearness_to_softmax;
    for (size_t i = 0; i < op->edge_count; i++) {
        const struct flow_edge *edge = input_of(search, number, i);
        if (edge == NULL) {
            continue;
        }
        struct trace *input = trace_of(search, edge->node);
        input->marks |= clears_inputs && edge->is_whole ? FEEDS_CLEAN : 0;
        if (nearness > input->nearness_to_softmax) {
            input->nearness_to_softmax = nearness - 1;
        }
    }
}

static void number_bad_nodes(struct search *search)
{
    for (uint64_t node = search->first; node < search->end; node++) {
        struct trace *trace = trace_of(search, node);
        if (dataflow_node(node)->state == NODE_BAD && !(trace->marks & IS_CLEARED) &&
            search->bad_count < COUNT_OF(search->bad_nodes)) {
            trace->explains = UINT64_C(1) << search->bad_count;
            search->bad_nodes[search->bad_count++] = node;
        }
    }
}

/* A scan across several nodes tells which of them holds the first bad element. */
static bool may_have_spoilt(const struct flow_edge *input, uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    if (!op_of(number)->is_probe || node->state != NODE_BAD) {
        return true;
    }
    uint64_t offset = dataflow_sighting(number)->result.first_bad;
    return op_of(number)->edge_count == 1 ||
           range_holds(dataflow_node(input->node)->range,
                       node->range.start + offset * float_format_of(node->dtype)->size);
}

static void trace_back(const struct search *search)
{
    trace_of(search, search->harm)->marks |= FEEDS_HARM;
    for (uint64_t node = search->end; node-- > search->first;) {
        const struct trace *trace = trace_of(search, node);
        for (size_t i = 0; !(trace->marks & IS_CLEARED) && i < op_of(node)->edge_count; i++) {
            const struct flow_edge *input = input_of(search, node, i);
            if (input != NULL && may_have_spoilt(input, node)) {
                trace_of(search, input->node)->marks |= trace->marks & FEEDS_HARM;
                trace_of(search, input->node)->explains |= trace->explains;
            }
        }
    }
}

/* How many bad nodes it explains, or -1 if it cannot be the origin. */
static int merit_of(const struct search *search, uint64_t node)
{
    const struct trace *trace = trace_of(search, node);
    bool is_possible = (trace->marks & (FEEDS_HARM | IS_CLEARED)) == FEEDS_HARM;
    return is_possible && !op_of(node)->is_probe ? __builtin_popcountll(trace->explains) : -1;
}

static struct placed_op placed_op_of(uint64_t node)
{
    return (struct placed_op){op_of(node)->label, op_of(node)->index};
}

static struct placed_tensor placed_tensor_of(uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    const struct bad_elements *sighting =
        node->state == NODE_BAD ? dataflow_sighting(number) : NULL;
    struct tensor_summary summary = {.dtype = node->dtype,
                                     .element_count = node_element_count(node)};
    if (sighting != NULL) {
        summary.shape = sighting->shape;
        summary.nan_count = sighting->result.nan_count;
        summary.inf_count = sighting->result.inf_count;
    }
    return (struct placed_tensor){placed_op_of(number), summary};
}

/* Cuts the path back to the last level that it shares with the other. */
static void narrow_to_common(char *path, const char *other)
{
    size_t common = 0;
    for (size_t i = 0; other != NULL; i++) {
        bool both_end =
            (path[i] == '.' || path[i] == '\0') && (other[i] == '.' || other[i] == '\0');
        common = both_end ? i : common;
        if (path[i] != other[i] || path[i] == '\0') {
            break;
        }
    }
    path[common] = '\0';
}

void placement_add_suspect(struct placement *placement, struct placed_op op)
{
    const char *path = module_path_of(&op.label.scope);
    if (placement->op_count == 0) {
        struct text within = TEXT_IN(placement->within);
        text_add(&within, "%s", path != NULL ? path : "");
    }
    narrow_to_common(placement->within, path);
    if (placement->op_count == PLACEMENT_MAX_OPS) {
        placement->omitted_ops++;
        return;
    }
    memmove(placement->ops + 1, placement->ops, placement->op_count++ * sizeof(op));
    placement->ops[0] = op;
}

static void add_suspects_of(uint64_t node, struct placement *placement)
{
    const struct flow_op *op = op_of(node);
    placement_add_suspect(placement, placed_op_of(node));
    if (op->hidden != NULL) {
        op->hidden->list(op->hidden, op->hidden_part, placed_op_of(node), placement);
    }
}

struct suspect_span {
    uint64_t first; /* both are 0 if there is none */
    uint64_t last;
};

static struct suspect_span list_suspects(const struct search *search, struct placement *placement)
{
    int best = 0;
    for (uint64_t node = search->first; node <= search->harm; node++) {
        best = merit_of(search, node) > best ? merit_of(search, node) : best;
    }
    struct suspect_span span = {0};
    for (uint64_t node = search->harm; node >= search->first; node--) {
        if (merit_of(search, node) != best) {
            continue;
        }
        if (span.first == 0 || op_of(span.first) != op_of(node)) {
            add_suspects_of(node, placement);
        }
        span = (struct suspect_span){node, span.last != 0 ? span.last : node};
    }
    return span;
}

/* The last op in the module that has the most. One in no module counts only if all are such. */
static struct placed_op likeliest_of(const struct placement *placement)
{
    const struct placed_op *end = placement->ops + placement->op_count;
    const struct placed_op *likeliest = end - 1;
    size_t most = 1;
    for (const struct placed_op *op = placement->ops; op < end; op++) {
        const struct module *module = op->label.scope.module;
        size_t count = 0;
        for (const struct placed_op *other = placement->ops; other < end; other++) {
            count += module != NULL && other->label.scope.module == module;
        }
        if (count >= most) {
            most = count;
            likeliest = op;
        }
    }
    return *likeliest;
}

static void find_last_clean(const struct search *search, uint64_t first_suspect,
                            struct placement *placement)
{
    for (uint64_t number = first_suspect; number-- > search->first;) {
        const struct flow_node *node = dataflow_node(number);
        if (node->state == NODE_CLEAN && node->step == dataflow_node(first_suspect)->step &&
            !node->is_weight && !op_of(number)->is_probe) {
            placement->last_clean = placed_tensor_of(number);
            return;
        }
    }
}

static void find_first_bad(const struct search *search, uint64_t last_suspect,
                           struct placed_birth *birth)
{
    uint64_t explained = trace_of(search, last_suspect)->explains;
    uint64_t node = explained != 0 ? search->bad_nodes[__builtin_ctzll(explained)] : search->harm;
    birth->first_bad = *dataflow_sighting(node);
    birth->placement.first_bad = placed_tensor_of(node);
}

bool place_birth(uint64_t node, struct placed_birth *birth)
{
    if (dataflow_node(node) == NULL || dataflow_node(node)->state != NODE_BAD) {
        return false;
    }
    *birth = (struct placed_birth){0};
    struct search search = open_search(node);
    for (uint64_t each = search.end; each-- > search.first;) {
        clear_node(&search, each);
    }
    number_bad_nodes(&search);
    trace_back(&search);
    struct suspect_span suspects = list_suspects(&search, &birth->placement);
    if (suspects.first != 0) {
        birth->likeliest = likeliest_of(&birth->placement);
        find_last_clean(&search, suspects.first, &birth->placement);
        find_first_bad(&search, suspects.last, birth);
    }
    heap_free(search.traces);
    return suspects.first != 0;
}
