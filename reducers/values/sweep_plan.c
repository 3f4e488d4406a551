#include "reducers/values/sweep_plan.h"

#include "common/model/stream.h"
#include "reducers/memory/memory.h"
#include "reducers/provenance/crossings.h"
#include "reducers/values/gauges.h"
#include "reducers/values/shadow_map.h"

enum {
    /* Between the norm of all gradients and their clipping, a few numbers are made of it. */
    NODES_BEFORE_CLIPPING = 16
};

static struct sweep_plan plan;

/* Those that could be swept when they were last looked at, oldest first. */
static uint64_t live_nodes[DATAFLOW_NODES];
static size_t live_count;
static uint64_t newest_listed;

static bool add_tensor(const struct op *op, uint64_t node, struct range range, enum dtype dtype)
{
    const struct buffer *block = memory_block_at(range.start);
    if (block == NULL || !range_contains(block->node.range, range) ||
        !memory_is_scannable_in(NULL, range, op->stream->context)) {
        return false;
    }
    struct swept_tensor *tensor = &plan.tensors[plan.count++];
    *tensor = (struct swept_tensor){.node = node, .range = range, .dtype = dtype};
    if (range_contains(range, buffer_range(block)) && block->tensor.element.dtype == dtype) {
        tensor->shape = block->tensor.shape;
    }
    return true;
}

/* The job keeps a tensor for the work of its own stream, and need not for any other's. */
static bool belongs_to(const struct flow_node *node, const struct stream *stream)
{
    const struct buffer *block = node->stream == stream ? memory_block_at(node->range.start) : NULL;
    return block != NULL && block->own_stream == stream->handle;
}

static bool is_live(uint64_t number, uint32_t step)
{
    const struct flow_node *node = dataflow_node(number);
    return node != NULL && node->is_live && node->can_be_swept && node->step + 1 >= step;
}

static void list_live_nodes(uint32_t step)
{
    size_t kept = 0;
    for (size_t i = 0; i < live_count; i++) {
        if (is_live(live_nodes[i], step)) {
            live_nodes[kept++] = live_nodes[i];
        }
    }
    for (uint64_t node = max_u64(newest_listed + 1, dataflow_oldest()); node <= dataflow_newest();
         node++) {
        if (is_live(node, step)) {
            live_nodes[kept++] = node;
        }
    }
    live_count = kept;
    newest_listed = dataflow_newest();
}

/* Of too many, an even choice is taken. */
static void add_live_tensors(const struct op *op, uint32_t first_step)
{
    list_live_nodes(op->step);
    size_t first = 0;
    while (first < live_count && dataflow_node(live_nodes[first])->step < first_step) {
        first++;
    }
    size_t stride = (live_count - first) / SWEEP_MAX_TENSORS + 1;
    for (size_t i = first; i < live_count; i += stride) {
        const struct flow_node *node = dataflow_node(live_nodes[i]);
        if (belongs_to(node, op->stream)) {
            add_tensor(op, live_nodes[i], node->range, node->dtype);
        }
    }
}

static void add_losses(const struct op *op)
{
    for (size_t i = 0; i < op->access_count && plan.count < SWEEP_MAX_GATES; i++) {
        const struct access *loss = &op->accesses[i];
        if (dtype_is_float(loss->dtype) &&
            view_size(&loss->view) == float_format_of(loss->dtype)->size) {
            add_tensor(op, 0, view_range(&loss->view), loss->dtype);
        }
    }
}

static bool is_recent_number(uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    return node != NULL && dataflow_newest() - number < NODES_BEFORE_CLIPPING &&
           dtype_is_float(node->dtype) && node_element_count(node) == 1;
}

/* 0 unless its op read just one node. */
static uint64_t only_source_of(uint64_t number)
{
    const struct flow_op *op = dataflow_op_of(dataflow_node(number));
    const struct flow_edge *edge = op->edge_count == 1 ? dataflow_edge(op->first_edge) : NULL;
    return edge != NULL ? edge->node : 0;
}

static bool is_made_of_live_number(uint64_t number)
{
    uint64_t source = only_source_of(number);
    while (is_recent_number(source) && !dataflow_node(source)->is_live) {
        source = only_source_of(source);
    }
    return is_recent_number(source);
}

/*
 * The gate is the norm, and not the factor that is made of it. An infinite norm makes that 0, and
 * it is infinite in every step of a job that clips to infinity only to learn the norm.
 */
static void add_latest_numbers(const struct op *op)
{
    for (uint64_t age = 0; age < NODES_BEFORE_CLIPPING && plan.count < SWEEP_MAX_GATES; age++) {
        uint64_t number = dataflow_newest() - age;
        const struct flow_node *node = dataflow_node(number);
        if (node == NULL || dataflow_op_of(node)->label.scope.phase == PHASE_BACKWARD) {
            return;
        }
        if (node->is_live && is_recent_number(number) && !is_made_of_live_number(number) &&
            belongs_to(node, op->stream)) {
            add_tensor(op, number, node->range, node->dtype);
        }
    }
}

/* An activation in the forward pass, or a gradient in the backward pass, from another block. */
static bool crosses_into(const struct op *op, const struct flow_node *node)
{
    const struct flow_op *writer = dataflow_op_of(node);
    const struct scope *from = &writer->label.scope;
    bool is_of_same_pass = op->scope.phase == PHASE_FORWARD ? from->phase <= PHASE_FORWARD
                                                            : scope_makes_gradients(from);
    return !node->is_weight && !writer->is_probe && node->step == op->step && is_of_same_pass &&
           block_of(from) != block_of(&op->scope);
}

static void add_crossing_inputs(const struct op *op)
{
    for (size_t i = 0; i < op->access_count && plan.count < SWEEP_MAX_TENSORS; i++) {
        const struct access *access = &op->accesses[i];
        const struct version *version =
            access->direction & READS ? shadow_sole_version(&access->view) : NULL;
        struct flow_node *node = version != NULL ? dataflow_node(version->node) : NULL;
        if (node == NULL || access->certainty == CERTAINTY_UNKNOWN || !crosses_into(op, node)) {
            continue;
        }
        plan.ends_look = true;
        /* A sampled op has its inputs scanned anyway. */
        if (op->is_unsampled && is_live(version->node, op->step) &&
            add_tensor(op, version->node, node->range, node->dtype)) {
            node->can_be_swept = false;
            plan.tensors[plan.count - 1].next_block = block_of(&op->scope);
        }
    }
}

struct sweep_plan *sweep_plan_begin(void)
{
    plan.gate_count = 0;
    plan.count = 0;
    plan.ends_look = false;
    return &plan;
}

const struct sweep_plan *plan_sweep(const struct op *op)
{
    sweep_plan_begin();
    if (op->look == LOOK_AT_CROSSING) {
        add_crossing_inputs(op);
        return &plan;
    }
    if (op->look == LOOK_AT_GRADIENTS) {
        add_latest_numbers(op);
    } else {
        add_losses(op);
    }
    plan.gate_count = plan.count;
    if (plan.gate_count > 0) {
        add_live_tensors(op, op->look == LOOK_AT_GRADIENTS ? op->step : 0);
    }
    return &plan;
}

void sweep_note_unscanned(const struct swept_tensor *tensor)
{
    dataflow_node(tensor->node)->can_be_swept = true;
}

static void note_size_of_crossing(const struct swept_tensor *tensor,
                                  const struct scan_result *result)
{
    const struct flow_node *node = dataflow_node(tensor->node);
    if (node != NULL) {
        const struct flow_op *writer = dataflow_op_of(node);
        double abs_max = float_magnitude(tensor->dtype, result->abs_max);
        gauges_note_crossing(
            (struct crossing){&writer->label, writer->index, abs_max, tensor->next_block});
    }
}

void sweep_note_result(const struct swept_tensor *tensor, const struct bad_elements *found,
                       bool is_gated)
{
    dataflow_note_result(tensor->node, found);
    if (!is_gated) {
        crossings_note(tensor->node);
        note_size_of_crossing(tensor, &found->result);
    }
}
