#include "report/text/render_placement.h"

#include <inttypes.h>

#include "report/text/render_ops.h"
#include "report/text/render_terms.h"

static const char *name_of(const struct described_op *op)
{
    return plain_name_of(op->name, &op->scope);
}

static void add_whereabouts(struct text *text, const struct described_op *op)
{
    const char *path = module_path_of(&op->scope);
    render_line(text, op);
    if (path != NULL && path[0] != '\0') {
        text_add(text, ", in ");
        text_add_printable(text, path);
    }
}

static void add_tensor(struct text *text, const char *label, const struct described_op *writer)
{
    if (writer->tensor_count == 0) {
        return;
    }
    const struct tensor_summary *tensor = &writer->tensors[0];
    render_label(text, label);
    describe_tensor(text, tensor->dtype, &tensor->shape, tensor->element_count);
    text_add(text, " from ");
    text_add_printable(text, name_of(writer));
    add_whereabouts(text, writer);
}

static bool shares_row(const struct described_op *a, const struct described_op *b)
{
    return is_same_name(a->line, b->line) &&
           is_same_name(module_path_of(&a->scope), module_path_of(&b->scope));
}

/* The first of the ops that fill the last few rows. */
static size_t first_shown(const struct described_placement *placement, size_t rows)
{
    size_t first = placement->op_count;
    for (; first > 0 && rows > 0; first--) {
        rows -= first == 1 || !shares_row(&placement->ops[first - 2], &placement->ops[first - 1]);
    }
    return first;
}

static void add_ops(struct text *text, const struct described_placement *placement, size_t rows)
{
    const struct described_op *ops = placement->ops;
    const char *label = "between";
    size_t first = 0;
    if (placement->omitted_ops > 0 || first_shown(placement, rows) > 0) {
        first = first_shown(placement, rows - 1);
        render_label(text, label);
        text_add(text, "%" PRIu64 " ops that the JSON lists%s, then",
                 first + placement->omitted_ops, placement->omitted_ops > 0 ? " in part" : "");
        label = "";
    }
    for (size_t i = first; i < placement->op_count; i++) {
        if (i == first || !shares_row(&ops[i - 1], &ops[i])) {
            render_label(text, label);
            label = "";
            text_add_printable(text, name_of(&ops[i]));
        } else if (strcmp(name_of(&ops[i - 1]), name_of(&ops[i])) != 0) {
            text_add(text, ", ");
            text_add_printable(text, name_of(&ops[i]));
        }
        if (i + 1 == placement->op_count || !shares_row(&ops[i], &ops[i + 1])) {
            add_whereabouts(text, &ops[i]);
        }
    }
}

void render_placement(struct text *text, const struct described_placement *placement,
                      size_t op_rows)
{
    if (placement->op_count == 0) {
        return;
    }
    if (placement->within != NULL && placement->within[0] != '\0') {
        render_label(text, "within");
        text_add_printable(text, placement->within);
    }
    add_tensor(text, "last ok", &placement->last_clean);
    add_ops(text, placement, op_rows);
    add_tensor(text, "1st bad", &placement->first_bad);
}
