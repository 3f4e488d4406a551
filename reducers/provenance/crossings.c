#include "reducers/provenance/crossings.h"

#include "common/system/system.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/sampling/watch.h"

/* The first of its step. Gradients may be accumulated for longer than the dataflow remembers it. */
static struct origin *held;
static struct placed_birth held_birth;
static uint64_t last_bad_index;

static struct origin *origin_at(uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    const struct bad_elements *sighting = dataflow_sighting(number);
    const struct flow_op *op = dataflow_op_of(node);
    struct version version = {
        .references = 1,
        .dtype = node->dtype,
        .has_result = true,
        .node = number,
        .view = view_of_bytes(node->range.start, node->range.end - node->range.start),
        .shape = sighting->shape,
        .result = sighting->result,
        .producer = {.label = op->label, .cause = CAUSE_UNSCANNED, .index = op->index},
    };
    struct origin *origin =
        origin_create(&version, sighting->result.nan_count != 0 ? BAD_NAN : BAD_INF);
    origin->has_left_block = true;
    origin->circumstances.time_ms = milliseconds_on(CLOCK_REALTIME);
    return origin;
}

/* Weights that go bad in one step show in the loss of the next. */
static bool outlasts_held(const struct flow_op *op)
{
    return op->label.step > held->producer.label.step + 1 ||
           op->index > last_bad_index + WATCH_ALERT_OPS_AT_MOST;
}

static void note_still_there(const struct flow_op *op)
{
    bool is_gradient = scope_makes_gradients(&op->label.scope);
    struct value_path *path =
        path_extend(NULL, &op->label, is_gradient ? TRAIT_GRADIENT : TRAIT_MODEL);
    origin_reaches(held, (struct harm){.sink = SINK_OUTPUT,
                                       .as = held->badness,
                                       .op = op->label,
                                       .index = op->index,
                                       .path = path});
    path_release(path);
    last_bad_index = op->index;
}

/* Masks go from block to block too, and what enters the first is the job's own data. */
static bool is_bad_output_of_block(uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    const struct scan_result *result = &dataflow_sighting(number)->result;
    return node->state == NODE_BAD && block_of(&dataflow_op_of(node)->label.scope) != NULL &&
           result->nan_count + result->inf_count > result->negative_inf_count;
}

void crossings_note(uint64_t number)
{
    const struct flow_node *node = dataflow_node(number);
    if (node == NULL) {
        return;
    }
    const struct flow_op *op = dataflow_op_of(node);
    bool is_bad = is_bad_output_of_block(number);
    if (held != NULL && (outlasts_held(op) || (is_bad && held->is_merged))) {
        crossings_flush();
    }
    if (is_bad && held == NULL && place_birth(number, &held_birth)) {
        held = origin_at(number);
    }
    if (is_bad && held != NULL) {
        note_still_there(op);
    }
}

void crossings_note_error(void)
{
    if (held != NULL) {
        held->is_merged = true;
    }
}

void crossings_flush(void)
{
    origin_release(held);
    held = NULL;
}

static bool find_birth(const struct origin *origin, struct placed_birth *birth)
{
    bool is_out_of_reach = held != NULL && dataflow_node(held->node) == NULL &&
                           held->producer.index <= origin->producer.index &&
                           origin->producer.label.step <= held->producer.label.step + 1;
    if (is_out_of_reach) {
        *birth = held_birth;
    }
    return is_out_of_reach || place_birth(origin->node, birth);
}

const struct placed_origin *place_origin(const struct origin *origin)
{
    static struct placed_birth birth;
    static struct placed_origin placed;
    if (origin->producer.cause != CAUSE_UNSCANNED || !find_birth(origin, &birth)) {
        return NULL;
    }
    const struct tensor_summary *first_bad = &birth.placement.first_bad.summary;
    struct origin *told = &placed.origin;
    placed = (struct placed_origin){*origin, birth.placement};
    told->producer.label = birth.likeliest.label;
    told->producer.index = birth.likeliest.index;
    told->dtype = first_bad->dtype;
    told->element_count = first_bad->element_count;
    told->shape = first_bad->shape;
    told->result = birth.first_bad.result;
    told->badness = first_bad->nan_count == 0 ? BAD_INF : origin->badness;
    if (told->producer.index != origin->producer.index) {
        told->frames = (struct frames){0};
        told->circumstances = (struct circumstances){.time_ms = origin->circumstances.time_ms};
    }
    told->circumstances.born = birth.first_bad;
    return &placed;
}
