#include "reducers/provenance/circumstances.h"

#include <fnmatch.h>

#include "common/model/micro_batches.h"
#include "common/system/system.h"
#include "reducers/provenance/batches.h"
#include "reducers/provenance/harm.h"
#include "reducers/provenance/parameters.h"

static struct stored_tensor stored_in(const struct version *version)
{
    uint64_t first_bad = version_address_of(version, version->result.first_bad);
    return (struct stored_tensor){bad_elements_of(version), view_range(&version->view), first_bad,
                                  version->buffer_site,
                                  parameter_at(first_bad, version->buffer_site)};
}

static bool is_in_a_pass(const struct scope *scope)
{
    return scope->phase == PHASE_FORWARD || scope->phase == PHASE_BACKWARD;
}

void circumstances_note_birth(struct origin *origin, const struct pending_op *pending,
                              const struct output *output, const struct origin *inherited_nan,
                              const struct origin *inherited_inf)
{
    const struct version *version = output->version;
    const struct scan_result *result = &version->result;
    struct circumstances *own = &origin->circumstances;
    own->time_ms = milliseconds_on(CLOCK_REALTIME);
    own->operands = operand_facts_of(pending, output);
    own->is_of_weights = version->is_weight;
    own->born = bad_elements_of(version);
    own->born.has_mask = inherited_inf != NULL && result->inf_count > 0;
    bool is_mask_apart = origin->badness == BAD_INF
                             ? result->inf_count > result->negative_inf_count
                             : result->inf_count == result->negative_inf_count;
    if ((inherited_nan != NULL && result->nan_count > 0) ||
        (own->born.has_mask && !is_mask_apart)) {
        own->born.shape.is_known = false;
    }
    if (inherited_inf != NULL && origin->badness == BAD_NAN) {
        own->inf_maker = inherited_inf->producer.label;
    }
    if (!is_in_a_pass(&origin->producer.label.scope) || origin->producer.cause == CAUSE_UPLOADED) {
        own->stored = stored_in(version);
        own->awaits_use = true;
        own->awaits_reader = own->stored.parameter.name == NULL;
    }
}

/* Weights may be cast or moved into a flat buffer before any module reads them. */
static void note_reader(struct origin *origin, const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count && origin->circumstances.awaits_reader; i++) {
        const struct version *read = pending->inputs[i].version;
        if (read->origins[origin->badness] == origin && read->has_result) {
            origin->circumstances.stored = stored_in(read);
            origin->circumstances.awaits_reader = false;
        }
    }
}

void circumstances_note_heir(struct origin *origin, const struct pending_op *pending,
                             const struct output *output)
{
    struct circumstances *own = &origin->circumstances;
    if (pending->kind != PENDING_OP || pending->label.scope.module == NULL ||
        pending->label.scope.phase != PHASE_FORWARD) {
        return;
    }
    note_reader(origin, pending);
    if (own->awaits_use && !output->version->is_weight) {
        own->used = bad_elements_of(output->version);
        own->use_index = pending->index;
        own->awaits_use = false;
    }
}

static const struct op_summary *frame_of(const struct origin *origin)
{
    struct frames frames = origin->frames;
    bool has_it =
        frames.count > 0 && frames.items[frames.count - 1]->index == origin->producer.index;
    return has_it ? frames.items[frames.count - 1] : NULL;
}

static const struct op_summary *writer_of(const struct tensor_summary *tensor, struct frames frames)
{
    size_t place = summary_that_wrote(tensor, frames.items, frames.count);
    return place < frames.count ? frames.items[place] : NULL;
}

/* The largest that the op read, itself or through a cast. */
static const char *parameter_read_by(const struct op_summary *op, struct frames frames)
{
    const struct tensor_summary *largest = NULL;
    const char *name = NULL;
    for (size_t i = 0; op != NULL && i < op->tensor_count; i++) {
        const struct tensor_summary *tensor = &op->tensors[i];
        const struct op_summary *cast = writer_of(tensor, frames);
        bool is_cast = tensor->role == ROLE_WEIGHT && cast != NULL && cast->tensor_count == 2 &&
                       is_in_a_pass(&cast->label.scope);
        struct model_parameter parameter =
            parameter_at((is_cast ? cast->tensors : tensor)->address, NULL);
        if (parameter.name != NULL &&
            (largest == NULL || tensor->element_count > largest->element_count)) {
            largest = tensor;
            name = parameter.name;
        }
    }
    return name;
}

/* Returns whether the bad elements lie in the parameter itself. */
static bool add_parameter(const struct origin *origin, struct finding_terms *terms)
{
    const struct stored_tensor *stored = &origin->circumstances.stored;
    struct model_parameter parameter = stored->parameter.name != NULL
                                           ? stored->parameter
                                           : parameter_at(stored->first_bad, stored->site);
    terms->parameter = parameter.name;
    if (parameter.name == NULL) {
        bool is_of_one_layer = is_in_a_pass(&origin->producer.label.scope);
        terms->parameter =
            is_of_one_layer ? parameter_read_by(frame_of(origin), origin->frames) : NULL;
        return false;
    }
    const struct shape *shape = &stored->bad.shape;
    if (shape->is_known && shape->rank > 1 && shape->sizes[0] == parameter.rows &&
        range_contains(parameter.range, stored->range)) {
        terms->rows = bad_indices_along(&stored->bad, 0);
    } else if (parameter.rows > 0) {
        uint64_t row_bytes = (parameter.range.end - parameter.range.start) / parameter.rows;
        uint64_t row = (stored->first_bad - parameter.range.start) / row_bytes;
        terms->rows = (struct index_list){{row}, 1, .may_have_more = true};
    }
    return true;
}

/* One that picks or sorts rows, as a mixture of experts does, leaves them in no known order. */
static bool keeps_rows_in_order(const struct scope *scope)
{
    return scope_is_in_builtin(scope) &&
           fnmatch("*@(index|gather|scatter|sort|embedding|cat|flip|roll|take)*",
                   scope->operator_name, FNM_EXTMATCH) != 0;
}

/* The two axes that lie outermost in memory, as a matrix product folds them into one. */
static void outer_sizes_of(const struct shape *shape, int64_t sizes[2])
{
    sizes[0] = (int64_t)shape->sizes[shape->order[shape->rank - 1]];
    sizes[1] = (int64_t)shape->sizes[shape->order[shape->rank - 2]];
}

/* Follows the rows back to a tensor in which they were still two axes. */
static bool find_unfolded(const struct op_summary *op, struct frames frames, uint64_t rows,
                          int64_t sizes[2])
{
    for (size_t depth = 0;
         depth < frames.count && op != NULL && keeps_rows_in_order(&op->label.scope); depth++) {
        const struct op_summary *earlier = NULL;
        for (size_t i = 0; i < op->tensor_count; i++) {
            const struct tensor_summary *tensor = &op->tensors[i];
            const struct shape *shape = &tensor->shape;
            if (tensor->role != ROLE_INPUT || !shape->is_known || shape->rank < 2) {
                continue;
            }
            outer_sizes_of(shape, sizes);
            if (shape->rank > 2 && (uint64_t)(sizes[0] * sizes[1]) == rows) {
                return true;
            }
            if (earlier == NULL && (uint64_t)sizes[0] == rows) {
                earlier = writer_of(tensor, frames);
            }
        }
        op = earlier;
    }
    return false;
}

static bool begins_alike(const struct shape *a, const struct shape *b)
{
    return a->rank > 1 && a->sizes[0] == b->sizes[0] && a->sizes[1] == b->sizes[1];
}

/* The tensor is the output of the op with that index. */
static void add_samples(const struct origin *origin, struct bad_elements bad, uint64_t index,
                        const struct batch *batch, struct finding_terms *terms)
{
    uint64_t rows = batch->samples * batch->tokens;
    bool is_folded = bad.shape.rank == 2 && bad.shape.sizes[0] == rows && batch->tokens > 1 &&
                     shape_stride(&bad.shape, 1) == 1;
    bool is_as_given = origin->producer.cause == CAUSE_UPLOADED &&
                       index == origin->producer.index && begins_alike(&bad.shape, &batch->shape);
    if (bad.shape.is_known && is_folded && !is_as_given) {
        int64_t sizes[] = {0, 0, (int64_t)bad.shape.sizes[1]};
        if (index == batch->index) {
            outer_sizes_of(&batch->shape, sizes);
            is_as_given = shape_stride(&batch->shape, 0) >= shape_stride(&batch->shape, 1);
        } else if (index != origin->producer.index ||
                   !find_unfolded(frame_of(origin), origin->frames, rows, sizes)) {
            return;
        }
        bad.shape = shape_of_array(sizes, NULL, COUNT_OF(sizes));
    }
    struct batch_axes axes = batch_axes_of(batch, &bad.shape, is_as_given);
    if (axes.samples != NO_AXIS) {
        terms->samples = bad_indices_along(&bad, axes.samples);
    }
    if (axes.tokens != NO_AXIS) {
        terms->tokens = bad_indices_along(&bad, axes.tokens);
    }
    terms->assumes_batch_first =
        batch->is_assumed && terms->samples.count + terms->tokens.count > 0;
}

static bool may_hold_samples(const struct origin *origin)
{
    const struct producer *producer = &origin->producer;
    const struct shape *shape = &origin->circumstances.born.shape;
    bool may_be_of_weight = scope_makes_gradients(&producer->label.scope) &&
                            (shape->rank < 2 || parameters_have_shape(shape));
    bool is_foreign = producer->cause == CAUSE_UNWRITTEN || producer->cause == CAUSE_RECEIVED ||
                      producer->cause == CAUSE_REDUCED;
    return producer->label.scope.phase != PHASE_OPTIMIZER && !origin->circumstances.is_of_weights &&
           !may_be_of_weight && !is_foreign;
}

static uint32_t micro_batch_of(const struct origin *origin, const struct harm *harm)
{
    const struct producer *born = &origin->producer;
    if (born->label.scope.replay_site != NULL || born->label.scope.phase == PHASE_OPTIMIZER) {
        return 0;
    }
    if (born->label.scope.phase == PHASE_BACKWARD) {
        return micro_batch_at(born->index);
    }
    /* Batches may be uploaded, and forward passes run, ahead of their turn. */
    if (harm->sink == SINK_LOSS) {
        return micro_batch_at(harm->index);
    }
    return born->label.scope.module != NULL ? micro_batch_after(born->index) : 0;
}

static void add_arithmetic(const struct origin *origin, struct value_evidence *value)
{
    const struct circumstances *own = &origin->circumstances;
    if (origin->producer.cause == CAUSE_COMPUTED || origin->producer.cause == CAUSE_FILLED) {
        value->arithmetic =
            arithmetic_of(&origin->producer.label.scope, origin->badness, own->operands);
    }
    if (origin->became_nan) {
        value->arithmetic_of_nan =
            arithmetic_of(&origin->nan_producer.scope, BAD_NAN, own->operands_of_nan);
    }
}

void circumstances_describe(const struct origin *origin, const struct harm *harm,
                            struct finding *finding)
{
    const struct circumstances *own = &origin->circumstances;
    const struct producer *born = &origin->producer;
    struct finding_terms *terms = &finding->terms;
    terms->time_ms = own->time_ms;
    terms->micro_batch = micro_batch_of(origin, harm);
    add_arithmetic(origin, &finding->evidence.value);
    bool is_in_parameter = add_parameter(origin, terms);
    finding->evidence.value.is_in_parameter = is_in_parameter;

    /* Outside the model, only the harm tells which batch a tensor goes with. */
    struct batch batch = batch_at(born->label.scope.module != NULL ? born->index : harm->index);
    if (is_in_parameter && born->cause == CAUSE_UPLOADED && harm->index != 0) {
        /* It was loaded before any step, and may lie unused for many, as in a rare token's row. */
        finding->step = harm->op.step;
        if (own->use_index >= batch.index) {
            add_samples(origin, own->used, own->use_index, &batch, terms);
        }
    } else if (!is_in_parameter && may_hold_samples(origin)) {
        add_samples(origin, own->born, born->index, &batch, terms);
    }
}
