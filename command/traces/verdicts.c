#include "command/traces/verdicts.h"

#include <inttypes.h>

#include "command/shell/console.h"
#include "common/base/heap.h"

static const char *const SIDE_NAMES[SIDES] = {"a", "b"};
static const char *const MARGINS[SIDES] = {"  a  ", "  b  "};
static const char *const KIND_NAMES[DIFFERENCE_KIND_COUNT] = {"sequence", "bits", "magnitude"};

void print_sides(const struct side sides[SIDES])
{
    for (size_t i = 0; i < SIDES; i++) {
        printf("%s: ", SIDE_NAMES[i]);
        print_name(sides[i].folder);
        fputs(sides[i].run[0] != '\0' ? ", run " : "", stdout);
        print_name(sides[i].run);
        if (sides[i].step != EVERY_STEP) {
            printf(", step %" PRId64, sides[i].step);
        }
        putchar('\n');
    }
}

static void print_magnitudes(const struct first_difference *difference,
                             const struct described_op ops[SIDES], double factor)
{
    const struct tensor_summary *a = output_of(&ops[0], difference->output);
    const struct tensor_summary *b = output_of(&ops[1], difference->output);
    if (a == NULL || b == NULL) {
        return; /* the log changed while it was read */
    }
    if (strcmp(difference->because, "nan") == 0) {
        printf("NaN first appears on one side only, %s", SIDE_NAMES[a->nan_count == 0]);
    } else if (strcmp(difference->because, "inf") == 0) {
        printf("inf first appears on one side only, %s", SIDE_NAMES[a->inf_count == 0]);
    } else {
        printf("abs max first differs by more than %g times, %.3g against %.3g", factor, a->abs_max,
               b->abs_max);
    }
}

/* Of a foreach op's many tensors, only the output that differs is of interest. */
static struct described_op narrowed(struct described_op op, size_t output)
{
    const struct tensor_summary *chosen = output_of(&op, output);
    if (op.tensor_count > TENSORS_PER_FRAME) {
        size_t kept = chosen != NULL;
        op.omitted_tensors += op.tensor_count - kept;
        op.tensors = (struct tensor_summary *)chosen;
        op.tensor_count = kept;
    }
    return op;
}

static void print_difference(const struct comparison *comparison, enum difference_kind kind)
{
    const struct first_difference *difference = &comparison->differences[kind];
    struct described_op ops[SIDES] = {op_from(difference->ops[0]), op_from(difference->ops[1])};
    printf("\nrank %d: ", comparison->traces[0]->rank);
    if (kind == DIFFERENCE_SEQUENCE) {
        printf("the sequence of ops first differs");
    } else if (kind == DIFFERENCE_BITS) {
        printf("the bits first differ");
    } else {
        print_magnitudes(difference, ops, comparison->factor);
    }
    if (kind != DIFFERENCE_SEQUENCE && output_of(&ops[0], 1) != NULL) {
        printf(", in output %zu", difference->output + 1);
    }
    print_table_head(&(struct op_table){.margin = "     "});
    for (size_t side = 0; side < SIDES; side++) {
        struct op_table table = {.margin = MARGINS[side], .shows_indices = true};
        struct described_op shown = narrowed(ops[side], difference->output);
        if (difference->ops[side] != NULL) {
            print_table_op(&table, &shown);
        } else {
            printf("\n%sthe step has no more ops", table.margin);
        }
        heap_free(ops[side].tensors);
    }
    putchar('\n');
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void print_verdict(const struct comparison *comparison)
{
    for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        if (comparison->differences[kind].is_found) {
            print_difference(comparison, kind);
        }
    }
    printf("\nrank %d: ", comparison->traces[0]->rank);
    if (!comparison_has_parted(comparison)) {
        printf(comparison->is_incomplete ? "not all could be compared" : "the same");
    } else if (comparison->differences[DIFFERENCE_MAGNITUDE].is_found ||
               comparison->output_count == 0) {
        printf("they part");
    } else {
        printf("they part, but abs max stays within %g times", comparison->factor);
    }
    printf("; compared %" PRIu64 " output%s of %" PRIu64 " op%s in %" PRIu64 " step%s",
           comparison->output_count, plural(comparison->output_count), comparison->op_count,
           plural(comparison->op_count), comparison->step_count, plural(comparison->step_count));
    if (comparison->uncompared_output_count != 0) {
        printf(", and not %" PRIu64 " without an exact scan", comparison->uncompared_output_count);
    }
    putchar('\n');
}

json_t *side_as_json(const struct side *side)
{
    return json_pack("{s:o?,s:s?,s:o?}", "folder", json_string(side->folder), "run",
                     side->run[0] != '\0' ? side->run : NULL, "step",
                     side->step != EVERY_STEP ? json_integer(side->step) : NULL);
}

static json_t *difference_as_json(const struct first_difference *difference,
                                  enum difference_kind kind)
{
    if (!difference->is_found) {
        return json_null();
    }
    json_t *output =
        kind != DIFFERENCE_SEQUENCE ? json_integer((json_int_t)difference->output) : NULL;
    return json_pack("{s:o*,s:s*,s:O?,s:O?}", "output", output, "because", difference->because,
                     SIDE_NAMES[0], difference->ops[0], SIDE_NAMES[1], difference->ops[1]);
}

json_t *verdict_as_json(const struct comparison *comparison)
{
    json_t *verdict =
        json_pack("{s:i,s:I,s:I,s:I,s:I}", "rank", comparison->traces[0]->rank, "steps",
                  (json_int_t)comparison->step_count, "ops", (json_int_t)comparison->op_count,
                  "outputs", (json_int_t)comparison->output_count, "uncompared_outputs",
                  (json_int_t)comparison->uncompared_output_count);
    for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
        json_object_set_new(verdict, KIND_NAMES[kind],
                            difference_as_json(&comparison->differences[kind], kind));
    }
    return verdict;
}
