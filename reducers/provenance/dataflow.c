#include "reducers/provenance/dataflow.h"

#include "reducers/memory/memory.h"
#include "reducers/sampling/watch.h"

/* An op is kept only with a node, so it outlives its nodes in a ring of the same size. */
static struct flow_op ops[DATAFLOW_NODES];
static struct flow_node nodes[DATAFLOW_NODES];
static struct bad_elements sightings[DATAFLOW_NODES];
static struct flow_edge edges[DATAFLOW_EDGES];

static uint32_t newest_op;
static uint64_t newest_node;
static uint64_t kept_edges;
static uint64_t next_edge;
static uint64_t most_edges; /* that were ever written, since an op with no output drops its own */
static bool is_recording;
static bool has_open_op;

/* A page fault costs as much as dozens of ops, and a replay would take a few for hundreds of steps.
 */
static void take_pages(void)
{
    memset(ops, 0, sizeof(ops));
    memset(nodes, 0, sizeof(nodes));
    memset(edges, 0, sizeof(edges));
}

/* Without an allocator's blocks, nothing tells which buffers are still in use. */
void dataflow_begin_op(void)
{
    if (!is_recording && watch_is_on() && memory_has_had_blocks()) {
        is_recording = true;
        take_pages();
    }
    most_edges = max_u64(most_edges, next_edge);
    next_edge = kept_edges;
    has_open_op = false;
}

void dataflow_add_input(const struct version *version, uint32_t group, bool is_whole)
{
    /* Flat buffers of weights have padding, which may hold anything and which no op reads. */
    if (is_recording && version->node != 0 && (is_whole || !version->is_weight)) {
        edges[next_edge++ % DATAFLOW_EDGES] = (struct flow_edge){version->node, is_whole, group};
    }
}

static struct flow_node *add_node(const struct op *op, struct version *version, bool is_probe)
{
    if (!has_open_op) {
        has_open_op = true;
        newest_op = (newest_op + 1) % DATAFLOW_NODES;
        ops[newest_op] = (struct flow_op){
            .label = label_of(op),
            .index = op->index,
            .first_edge = kept_edges,
            .edge_count = (uint32_t)(next_edge - kept_edges),
            .effect = op->effect,
            .is_probe = is_probe,
        };
        kept_edges = next_edge;
    }
    version->node = ++newest_node;
    struct flow_node *node = &nodes[newest_node % DATAFLOW_NODES];
    *node = (struct flow_node){
        .range = view_range(&version->view),
        .stream = op->stream,
        .op = newest_op,
        .step = op->step,
        .dtype = (uint8_t)version->dtype,
        .is_live = true,
    };
    return node;
}

void dataflow_add_output(const struct op *op, const struct access *access, struct version *version)
{
    if (!is_recording) {
        return;
    }
    struct flow_node *node = add_node(op, version, false);
    node->group = (uint16_t)access->group;
    node->is_weight = version->is_weight;
    /* What an op writes in part may hold garbage, and a fill holds what the job asked for. */
    node->can_be_swept = dtype_is_float(version->dtype) && !version->is_measured &&
                         access->view.rank == 0 && access_is_whole(access) &&
                         !access->is_padded_with_inf && access->captured_in == NULL &&
                         op->effect != EFFECT_FILL;
}

void dataflow_add_hidden_ops(const struct hidden_ops *hidden, uint32_t part)
{
    if (has_open_op) {
        ops[newest_op].hidden = hidden;
        ops[newest_op].hidden_part = part;
    }
}

void dataflow_forget_hidden_ops(const struct hidden_ops *hidden)
{
    for (uint64_t i = 0; i < min_u64(newest_node + 1, DATAFLOW_NODES); i++) {
        if (ops[i].hidden == hidden) {
            ops[i].hidden = NULL;
        }
    }
}

void dataflow_add_probe(const struct op *op, struct version *version)
{
    if (!is_recording) {
        return;
    }
    const struct flow_edge *only = next_edge == kept_edges + 1 ? dataflow_edge(kept_edges) : NULL;
    struct flow_node *read = only != NULL ? dataflow_node(only->node) : NULL;
    struct range range = view_range(&version->view);
    if (read != NULL && only->is_whole && range_contains(read->range, range) &&
        read->dtype == version->dtype) {
        version->node = only->node;
        read->can_be_swept = false;
    } else {
        add_node(op, version, true)->is_weight = version->is_weight;
    }
}

void dataflow_note_end_of(const struct version *version)
{
    struct flow_node *node = dataflow_node(version->node);
    if (node != NULL) {
        node->is_live = false;
    }
}

void dataflow_note_result(uint64_t number, const struct bad_elements *found)
{
    struct flow_node *node = dataflow_node(number);
    if (node == NULL) {
        return;
    }
    node->state = found->result.nan_count + found->result.inf_count != 0 ? NODE_BAD : NODE_CLEAN;
    if (node->state == NODE_BAD) {
        sightings[number % DATAFLOW_NODES] = *found;
    }
}

uint64_t dataflow_newest(void)
{
    return newest_node;
}

uint64_t dataflow_oldest(void)
{
    return newest_node < DATAFLOW_NODES ? 1 : newest_node - DATAFLOW_NODES + 1;
}

struct flow_node *dataflow_node(uint64_t node)
{
    return node != 0 && newest_node - node < DATAFLOW_NODES ? &nodes[node % DATAFLOW_NODES] : NULL;
}

const struct flow_edge *dataflow_edge(uint64_t edge)
{
    bool is_kept = max_u64(most_edges, next_edge) - edge <= DATAFLOW_EDGES;
    return is_kept ? &edges[edge % DATAFLOW_EDGES] : NULL;
}

const struct flow_op *dataflow_op_of(const struct flow_node *node)
{
    return &ops[node->op];
}

const struct bad_elements *dataflow_sighting(uint64_t bad_node)
{
    return &sightings[bad_node % DATAFLOW_NODES];
}
