#include "reducers/values/op_ranges.h"

#include "common/containers/table.h"
#include "reducers/sampling/watch.h"

enum {
    STEPS_PER_PERIOD = 64, /* counting only those in which the op was scanned */
    LEAST_STEPS = 8,
    RANGE_LIMIT = 1 << 16
};

/* Gradients double with the loss scale. */
static const double LEAST_FACTOR = 3;
static const double USUAL_FACTOR = 1.5;

/* The highest in this period and in the one before. */
struct ceiling {
    double current;
    double previous;
};

struct op_range {
    struct ceiling output;
    struct ceiling inputs;
    uint32_t last_step;
    uint32_t step_count;
    bool follows_crossing; /* in some step another came before it */
};

static struct table ranges;

static struct op_range *range_of(const struct op_label *op, size_t output)
{
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)op->scope.module), (uintptr_t)op->site);
    key = hash_mix(hash_mix(key, (uintptr_t)op->name), output * PHASE_COUNT + op->scope.phase);
    struct op_range *range = table_get(&ranges, key);
    if (range == NULL && ranges.count < RANGE_LIMIT) {
        range = HEAP_NEW(struct op_range);
        table_put(&ranges, key, range);
    }
    return range;
}

static void enter_step(struct op_range *range, uint32_t step)
{
    if (step != range->last_step && ++range->step_count % STEPS_PER_PERIOD == 0) {
        range->output = (struct ceiling){.previous = range->output.current};
        range->inputs = (struct ceiling){.previous = range->inputs.current};
    }
    range->last_step = step;
}

static struct jump raise_ceiling(struct ceiling *ceiling, double value)
{
    double high = ceiling->current > ceiling->previous ? ceiling->current : ceiling->previous;
    ceiling->current = value > ceiling->current ? value : ceiling->current;
    return (struct jump){high > 0 && value > LEAST_FACTOR * high, value, .high = high};
}

static double abs_max_of(const struct version *version)
{
    return float_magnitude(version->dtype, version->result.abs_max);
}

/* Weights belong to the op. Returns whether all the other inputs were scanned. */
static bool measure_inputs(const struct pending_op *pending, double *abs_max)
{
    bool is_known = !pending->has_unseen_inputs;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct version *input = pending->inputs[i].version;
        if (!input->is_weight) {
            double own = input->has_result ? abs_max_of(input) : 0;
            *abs_max = own > *abs_max ? own : *abs_max;
            is_known = is_known && input->has_result;
        }
    }
    return is_known;
}

/* Inputs that fall short of a jump may still explain one in the output. */
static bool is_usual(struct jump inputs)
{
    return inputs.value < USUAL_FACTOR * inputs.high;
}

static enum rise rise_of(struct jump inputs, bool are_known)
{
    if (inputs.has_jumped) {
        return RISE_IN_INPUTS;
    }
    return are_known && is_usual(inputs) ? RISE_IN_OP : RISE_UNKNOWN;
}

static bool add_output(const struct pending_op *pending, size_t position,
                       struct departure *departure)
{
    const struct output *output = &pending->outputs[position];
    const struct version *version = output->version;
    if (!version->has_result || !output->is_sized || output_is_unchanged(output)) {
        return false;
    }
    struct op_range *range = range_of(&pending->label, position);
    if (range == NULL) {
        return false;
    }
    enter_step(range, pending->label.step);
    double of_inputs = 0;
    bool are_known = measure_inputs(pending, &of_inputs);
    struct jump inputs = raise_ceiling(&range->inputs, of_inputs);
    struct jump abs_max = raise_ceiling(&range->output, abs_max_of(version));
    /* A single number is most likely the loss itself. */
    if (!abs_max.has_jumped || range->step_count <= LEAST_STEPS ||
        version_element_count(version) == 1) {
        return false;
    }
    enum rise rise = rise_of(inputs, are_known);
    /* The first op of a sample may only pass on what came before it. */
    if (watch_is_on() && rise != RISE_IN_OP) {
        return false;
    }
    *departure = (struct departure){abs_max, rise, pending->label, pending->index};
    return true;
}

static bool is_followed(const struct scope *scope)
{
    return scope->module != NULL && !scope->module->is_aside && !scope->region.is_ignored;
}

bool op_ranges_add(const struct pending_op *pending, struct departure *departure)
{
    if (!is_followed(&pending->label.scope) || pending->is_unsampled ||
        pending_op_only_moves(pending)) {
        return false;
    }
    bool has_left = false;
    for (size_t i = pending->output_count; i-- > 0;) {
        has_left = add_output(pending, i, departure) || has_left;
    }
    return has_left;
}

/* The op may lie in any of the block's modules, and need not be the one that made the jump. */
static const struct module *module_for_block(const struct scope *scope)
{
    static struct table blocks;
    const char *path = block_of(scope);
    if (path == NULL || strcmp(path, module_path_of(scope)) == 0) {
        return scope->module;
    }
    struct module *block = table_get(&blocks, (uintptr_t)path);
    if (block == NULL) {
        block = HEAP_NEW(struct module);
        block->path = block->block = path;
        block->class_name = "block";
        table_put(&blocks, (uintptr_t)path, block);
    }
    return block;
}

bool op_ranges_add_crossing(struct crossing crossing, struct departure *departure)
{
    static uint32_t last_step;
    static const char *usual_block; /* that the last crossing led into, if it was as usual */
    const struct op_label *op = crossing.writer;
    struct op_range *range = range_of(op, 0);
    if (range == NULL) {
        return false;
    }
    enter_step(range, op->step);
    range->follows_crossing = range->follows_crossing || op->step == last_step;
    bool has_usual_input =
        op->step == last_step && usual_block != NULL && usual_block == block_of(&op->scope);
    bool is_settled = range->step_count > LEAST_STEPS;
    struct jump abs_max = raise_ceiling(&range->output, crossing.abs_max);
    last_step = op->step;
    usual_block = is_settled && is_usual(abs_max) ? crossing.next_block : NULL;
    if (!abs_max.has_jumped || !is_settled || !is_followed(&op->scope) ||
        module_path_of(&op->scope) == NULL || (range->follows_crossing && !has_usual_input)) {
        return false;
    }
    *departure = (struct departure){abs_max, has_usual_input ? RISE_IN_OP : RISE_UNKNOWN, *op,
                                    crossing.index};
    departure->op.scope.module = module_for_block(&op->scope);
    return true;
}
