/*
 * Which op made each recent version, and from which others. Watch mode keeps this for the ops that
 * it does not scan, so that the few results that it gets can place a fault afterwards.
 *
 * A version is a node. Nodes are numbered from 1 in the order of issue, and 0 is none.
 */
#ifndef GUARD_DATAFLOW_H
#define GUARD_DATAFLOW_H

#include "common/results/placement.h"
#include "reducers/provenance/bad_indices.h"

enum {
    DATAFLOW_NODES = 1 << 15,
    DATAFLOW_EDGES = 1 << 17,
};

enum node_state {
    NODE_UNSEEN,
    NODE_CLEAN,
    NODE_BAD
};

struct flow_node {
    struct range range;
    const struct stream *stream;
    uint32_t op; /* its place in the ring of ops */
    uint32_t step;
    uint16_t group;
    uint8_t dtype;
    uint8_t state;
    bool is_live;      /* memory still holds all of it */
    bool can_be_swept; /* its op wrote all of it, and no scan has read it */
    bool is_weight;
};

struct flow_edge {
    uint64_t node : 47;
    uint64_t is_whole : 1; /* every element of it was read */
    uint64_t group : 16;
};

/* Ops of a replay that have no nodes, since the few that have stand for them. */
struct hidden_ops {
    /* Adds those that lead up to the op, newest first. */
    void (*list)(const struct hidden_ops *hidden, uint32_t part, struct placed_op op,
                 struct placement *placement);
};

struct flow_op {
    struct op_label label;
    uint64_t index;
    uint64_t first_edge;
    const struct hidden_ops *hidden; /* or NULL */
    uint32_t hidden_part;
    uint32_t edge_count;
    enum effect effect;
    bool is_probe; /* no op of the job's, but a scan across several nodes or of a part of one */
};

/* For each op in turn: it begins, then come its inputs, and then its outputs. */
void dataflow_begin_op(void);
void dataflow_add_input(const struct version *version, uint32_t group, bool is_whole);
void dataflow_add_output(const struct op *op, const struct access *access, struct version *version);

/* After an output of an op that stands for others. They must be forgotten before they go. */
void dataflow_add_hidden_ops(const struct hidden_ops *hidden, uint32_t part);
void dataflow_forget_hidden_ops(const struct hidden_ops *hidden);

/* In place of outputs, for a version that only measures what was there. */
void dataflow_add_probe(const struct op *op, struct version *version);

/* Memory no longer holds all of the version. */
void dataflow_note_end_of(const struct version *version);

void dataflow_note_result(uint64_t node, const struct bad_elements *found);

uint64_t dataflow_newest(void);
uint64_t dataflow_oldest(void);

/* These two give NULL for one that has been forgotten. */
struct flow_node *dataflow_node(uint64_t node);
const struct flow_edge *dataflow_edge(uint64_t edge);

const struct flow_op *dataflow_op_of(const struct flow_node *node);
const struct bad_elements *dataflow_sighting(uint64_t bad_node);

static inline uint64_t node_element_count(const struct flow_node *node)
{
    return (node->range.end - node->range.start) / float_format_of(node->dtype)->size;
}

#endif
