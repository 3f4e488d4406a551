#include "command/traces/first_difference.h"

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/containers/table.h"

struct step_op {
    struct described_op op;
    const struct op_place *place;
    struct step_op *next_alike;
};

struct step {
    FILE *log;
    ARRAY_OF(struct step_op) ops;
};

struct pairing {
    struct comparison *comparison;
    struct step steps[SIDES];
};

/* Returns whether it is whole. */
static bool read_step(const struct trace *trace, uint32_t number, struct step *step)
{
    step->log = trace_open(trace);
    bool is_whole = step->log != NULL;
    for (size_t i = 0; is_whole && i < trace->ops.count; i++) {
        if (trace->ops.items[i].step != number) {
            continue;
        }
        json_t *record = trace_read_op(trace, step->log, &trace->ops.items[i]);
        is_whole = record != NULL;
        APPEND(step->ops, (struct step_op){op_from(record), &trace->ops.items[i], NULL});
        json_decref(record);
    }
    if (trace_has_lost(trace, number)) {
        message("rank %d dropped ops of step %u, which came faster than it could write them",
                trace->rank, number);
        return false;
    }
    return is_whole;
}

static void free_step(struct step *step)
{
    for (size_t i = 0; i < step->ops.count; i++) {
        heap_free(step->ops.items[i].op.tensors);
    }
    heap_free(step->ops.items);
    if (step->log != NULL) {
        fclose(step->log);
    }
}

static void note_difference(const struct pairing *pairing, enum difference_kind kind,
                            struct step_op *const ops[SIDES], struct first_difference details)
{
    struct comparison *comparison = pairing->comparison;
    if (comparison->differences[kind].is_found) {
        return;
    }
    details.is_found = true;
    for (size_t side = 0; side < SIDES; side++) {
        if (ops[side] != NULL) {
            details.ops[side] =
                trace_read_op(comparison->traces[side], pairing->steps[side].log, ops[side]->place);
        }
    }
    comparison->differences[kind] = details;
}

static size_t first_output(const struct described_op *op)
{
    size_t first = op->tensor_count;
    while (first > 0 && op->tensors[first - 1].role == ROLE_OUTPUT) {
        first--;
    }
    return first;
}

const struct tensor_summary *output_of(const struct described_op *op, size_t number)
{
    size_t place = first_output(op) + number;
    return place < op->tensor_count ? &op->tensors[place] : NULL;
}

static const char *magnitude_difference(const struct tensor_summary *a,
                                        const struct tensor_summary *b, double factor)
{
    if ((a->nan_count == 0) != (b->nan_count == 0)) {
        return "nan";
    }
    if ((a->inf_count == 0) != (b->inf_count == 0)) {
        return "inf";
    }
    bool is_far = a->abs_max > factor * b->abs_max || b->abs_max > factor * a->abs_max;
    return a->has_finite && b->has_finite && is_far ? "abs_max" : NULL;
}

static void compare_outputs(const struct pairing *pairing, struct step_op *const ops[SIDES])
{
    struct comparison *comparison = pairing->comparison;
    comparison->op_count++;
    for (size_t output = 0;; output++) {
        const struct tensor_summary *a = output_of(&ops[0]->op, output);
        const struct tensor_summary *b = output_of(&ops[1]->op, output);
        if (a == NULL && b == NULL) {
            return;
        }
        /* A wider scan takes in garbage, which differs between any two runs. */
        if (a == NULL || b == NULL || a->extent != EXTENT_EXACT || b->extent != EXTENT_EXACT) {
            comparison->uncompared_output_count++;
            continue;
        }
        comparison->output_count++;
        struct first_difference details = {.output = output};
        if (a->checksum != b->checksum || a->element_count != b->element_count ||
            a->dtype != b->dtype) {
            note_difference(pairing, DIFFERENCE_BITS, ops, details);
        }
        details.because = magnitude_difference(a, b, comparison->factor);
        if (details.because != NULL) {
            note_difference(pairing, DIFFERENCE_MAGNITUDE, ops, details);
        }
    }
}

/* Names that have been read from a log are equal only if their addresses are. */
static uint64_t identity_of(const struct described_op *op)
{
    uint64_t identity = hash_mix(op->scope.phase, (uintptr_t)op->name);
    return hash_mix(identity, (uintptr_t)op->scope.module);
}

/* Lines do not count, since the job may have been edited. Nor does a path that came too late. */
static bool is_same_op(const struct described_op *a, const struct described_op *b)
{
    if (awaits_path(&a->scope) || awaits_path(&b->scope)) {
        return is_same_name(a->name, b->name) &&
               is_same_name(module_class_of(&a->scope), module_class_of(&b->scope));
    }
    return identity_of(a) == identity_of(b);
}

/* Pairs the n-th op of a name, module and phase on one side with the n-th on the other. */
static void pair_by_identity(const struct pairing *pairing, size_t start)
{
    const struct step *steps = pairing->steps;
    struct table unpaired = {0};
    for (size_t i = steps[1].ops.count; i-- > start;) {
        uint64_t identity = identity_of(&steps[1].ops.items[i].op);
        steps[1].ops.items[i].next_alike = table_get(&unpaired, identity);
        table_put(&unpaired, identity, &steps[1].ops.items[i]);
    }
    for (size_t i = start; i < steps[0].ops.count; i++) {
        uint64_t identity = identity_of(&steps[0].ops.items[i].op);
        struct step_op *ops[SIDES] = {&steps[0].ops.items[i], table_remove(&unpaired, identity)};
        if (ops[1] == NULL) {
            continue;
        }
        if (ops[1]->next_alike != NULL) {
            table_put(&unpaired, identity, ops[1]->next_alike);
        }
        compare_outputs(pairing, ops);
    }
    heap_free(unpaired.slots);
}

static void pair_in_order(const struct pairing *pairing)
{
    const struct step *steps = pairing->steps;
    for (size_t i = 0; i < max_u64(steps[0].ops.count, steps[1].ops.count); i++) {
        struct step_op *ops[SIDES] = {i < steps[0].ops.count ? &steps[0].ops.items[i] : NULL,
                                      i < steps[1].ops.count ? &steps[1].ops.items[i] : NULL};
        if (ops[0] == NULL || ops[1] == NULL || !is_same_op(&ops[0]->op, &ops[1]->op)) {
            note_difference(pairing, DIFFERENCE_SEQUENCE, ops, (struct first_difference){0});
            pair_by_identity(pairing, i);
            return;
        }
        compare_outputs(pairing, ops);
    }
}

void compare_steps(struct comparison *comparison, const uint32_t steps[SIDES])
{
    struct pairing pairing = {.comparison = comparison};
    bool is_whole = true;
    for (size_t side = 0; side < SIDES && is_whole; side++) {
        is_whole = read_step(comparison->traces[side], steps[side], &pairing.steps[side]);
    }
    if (is_whole) {
        comparison->step_count++;
        pair_in_order(&pairing);
    } else {
        comparison->is_incomplete = true;
    }
    for (size_t side = 0; side < SIDES; side++) {
        free_step(&pairing.steps[side]);
    }
}

bool comparison_has_parted(const struct comparison *comparison)
{
    for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        if (comparison->differences[kind].is_found) {
            return true;
        }
    }
    return false;
}

void comparison_free(struct comparison *comparison)
{
    for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        for (size_t side = 0; side < SIDES; side++) {
            json_decref(comparison->differences[kind].ops[side]);
        }
    }
}
