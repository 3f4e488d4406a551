#include "report/text/render_ops.h"

#include <inttypes.h>

/* An exponent of three digits, as fp64 may have, takes the spare column. */
#define NUMBER_WIDTH "9"

enum {
    ROW_SIZE = 384
};

void render_frame(struct text *text, const char *frame)
{
    const char *slash = strrchr(frame, '/');
    text_add_printable(text, slash != NULL ? slash + 1 : frame);
}

void render_first_frame(struct text *text, const struct site *site, const char *before)
{
    const char *line = site_innermost_line(site);
    if (site->depth > 0) {
        text_add(text, "%s", before);
        render_frame(text, line != NULL ? line : site->frames[0].text);
    }
}

void render_line(struct text *text, const struct described_op *op)
{
    if (op->line != NULL) {
        text_add(text, op->scope.has_forward_site ? ", forward op at " : " at ");
        render_frame(text, op->line);
    }
}

bool scope_has_names(const struct scope *scope)
{
    return scope->module != NULL || scope->node != NULL || scope->region.name != NULL;
}

static void add_name(struct text *text, size_t start, const char *separator, const char *label,
                     const char *name)
{
    if (name != NULL && name[0] != '\0') {
        text_add(text, "%s%s", text->length > start ? separator : "", label);
        text_add_printable(text, name);
    }
}

void render_scope(struct text *text, const struct scope *scope)
{
    size_t start = text->length;
    add_name(text, start, "", "", module_path_of(scope));
    add_name(text, start, " ", "", module_class_of(scope));
    add_name(text, start, ", ", "backward node ", scope->node);
    add_name(text, start, ", ", "region ", scope->region.name);
}

void render_table_head(struct text *text)
{
    text_add(text, "%" NUMBER_WIDTH "s %" NUMBER_WIDTH "s", "abs min", "abs max");
}

static void start_text_row(struct text *text, const struct op_table *table)
{
    text_add(text, "\n%s%" NUMBER_WIDTH "s %" NUMBER_WIDTH "s  ", table->margin, "", "");
}

static void add_tensor(struct text *text, const struct op_table *table,
                       const struct tensor_summary *tensor)
{
    text_add(text, "\n%s", table->margin);
    if (tensor->extent != EXTENT_UNSCANNED && tensor->has_finite) {
        text_add(text, "%" NUMBER_WIDTH ".2e %" NUMBER_WIDTH ".2e", tensor->abs_min,
                 tensor->abs_max);
    } else {
        text_add(text, "%" NUMBER_WIDTH "s %" NUMBER_WIDTH "s", "-", "-");
    }
    text_add(text, "      %-6s ", role_name(tensor->role));
    render_tensor(text, tensor);
}

void render_tensor(struct text *text, const struct tensor_summary *tensor)
{
    describe_tensor(text, tensor->dtype, &tensor->shape, tensor->element_count);
    if (tensor->inf_count != 0) {
        text_add(text, ", %" PRIu64 " inf", tensor->inf_count);
    }
    if (tensor->nan_count != 0) {
        text_add(text, ", %" PRIu64 " NaN", tensor->nan_count);
    }
    if (tensor->extent != EXTENT_EXACT) {
        text_add(text, tensor->extent == EXTENT_WIDER ? " (with its surroundings)" : " (no scan)");
    }
}

static bool has_same_heading(const struct described_op *a, const struct described_op *b)
{
    return a->step == b->step && a->scope.phase == b->scope.phase &&
           is_same_name(module_path_of(&a->scope), module_path_of(&b->scope)) &&
           is_same_name(module_class_of(&a->scope), module_class_of(&b->scope)) &&
           is_same_name(a->scope.region.name, b->scope.region.name);
}

static void add_heading(struct text *text, const struct op_table *table,
                        const struct described_op *op)
{
    struct scope scope = op->scope;
    scope.node = NULL;
    bool is_new_stage =
        !table->has_rows || op->step != table->last.step || scope.phase != table->last.scope.phase;
    bool shows_stage = is_new_stage && (op->step != 0 || scope.phase != PHASE_NONE);
    if (!table->has_rows && !shows_stage && !scope_has_names(&scope)) {
        return;
    }
    start_text_row(text, table);
    if (shows_stage) {
        size_t start = text->length;
        if (op->step != 0) {
            text_add(text, "step %u", op->step);
        }
        add_name(text, start, ", ", "", phase_name(scope.phase));
        text_add(text, ": ");
    }
    if (scope_has_names(&scope)) {
        render_scope(text, &scope);
    } else {
        text_add(text, "no module");
    }
}

void render_table_op(struct text *text, struct op_table *table, const struct described_op *op)
{
    if (!table->has_rows || !has_same_heading(op, &table->last)) {
        add_heading(text, table, op);
    }
    table->has_rows = true;
    table->last = *op;

    start_text_row(text, table);
    text_add(text, "  ");
    if (table->shows_indices) {
        text_add(text, "#%" PRIu64 " ", op->index);
    }
    text_add_printable(text, op->name);
    add_name(text, 0, " ", "for ", op->scope.node);
    render_line(text, op);
    for (size_t i = 0; i < op->tensor_count; i++) {
        add_tensor(text, table, &op->tensors[i]);
    }
    if (op->omitted_tensors != 0) {
        start_text_row(text, table);
        text_add(text, "    and %" PRIu64 " more", op->omitted_tensors);
    }
}

size_t rendered_op_size(const struct described_op *op)
{
    const size_t rows_of_text = 3;
    const char *names[] = {op->name,
                           op->line,
                           op->scope.node,
                           op->scope.region.name,
                           module_path_of(&op->scope),
                           module_class_of(&op->scope)};
    size_t size = (op->tensor_count + rows_of_text) * ROW_SIZE;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size += names[i] != NULL ? strlen(names[i]) : 0;
    }
    return size;
}
