#include "report/text/render_brief.h"

#include "report/text/render_ops.h"
#include "report/text/render_terms.h"

enum {
    SHOWN_FEEDERS = 4,
    SHOWN_NATIVE_FRAMES = 3
};

static void add_op(struct text *text, const char *name, const struct scope *scope)
{
    text_add_printable(text, plain_name_of(name, scope));
    if (scope_has_names(scope)) {
        text_add(text, " in ");
        render_scope(text, scope);
    }
}

static void add_detail(struct text *text, const struct finding_access *access)
{
    text_add(text, "%s", access->detail[0] != '\0' ? ", " : "");
    text_add_printable(text, access->detail);
}

/* A C program's launch may lie in a helper of its own, which says little. */
static void add_native_frames(struct text *text, const struct site *site)
{
    for (size_t i = 0, shown = 0; i < site->depth && shown < SHOWN_NATIVE_FRAMES; i++) {
        if (!frame_is_plumbing(site->frames[i].text)) {
            render_frame_with_source(text, site->frames[i].text, NULL);
            shown++;
        }
    }
}

static void add_origin(struct text *text, const struct described_finding *described)
{
    const struct finding_access *born = &described->finding->accesses[0];
    const char *line = site_innermost_line(born->site);
    const char *in_script = site_line_in_script(born->site);
    render_label(text, born->role);
    add_op(text, born->op, &born->scope);
    add_detail(text, born);
    if (line == NULL) {
        render_first_frame(text, born->site, "\n" MARGIN);
        return;
    }
    text_add(text, "%s", born->scope.has_forward_site ? "; its forward op was at" : "");
    if (!frame_is_python(line)) {
        add_native_frames(text, born->site);
        return;
    }
    render_frame_with_source(text, line, described);
    if (in_script != NULL && in_script != line) {
        render_frame_with_source(text, in_script, described);
    }
}

static void add_buffer(struct text *text, const struct described_finding *described)
{
    const struct finding *finding = described->finding;
    const struct shape *shape = &finding->element.shape;
    render_label(text, "buffer");
    text_add_printable(text, finding->buffer);
    if (finding->element.is_known && shape->is_known && shape->rank > 0) {
        text_add(text, ", first at ");
        text_add_index(text, described->element_index, shape->rank);
    }
    if (finding->buffer_site != NULL) {
        render_first_frame(text, finding->buffer_site, ", allocated at ");
    }
}

static void add_output(struct text *text, const struct described_op *op)
{
    for (size_t i = 0; i < op->tensor_count; i++) {
        const struct tensor_summary *tensor = &op->tensors[i];
        if (tensor->role == ROLE_OUTPUT) {
            text_add(text, ": ");
            render_tensor(text, tensor);
            if (tensor->extent != EXTENT_UNSCANNED && tensor->has_finite) {
                text_add(text, ", abs %.3g to %.3g", tensor->abs_min, tensor->abs_max);
            }
            return;
        }
    }
}

/* The nearest first. A module is named only if it is not the origin's. */
static void add_feeders(struct text *text, const struct described_finding *described)
{
    const struct scope *of_origin = &described->finding->accesses[0].scope;
    for (size_t i = described->frame_count, shown = 0; i-- > 0 && shown < SHOWN_FEEDERS;) {
        const struct described_op *op = &described->frames[i];
        if (op->fed_origin) {
            bool is_beside = is_same_name(module_path_of(&op->scope), module_path_of(of_origin));
            struct scope scope = {.operator_name = op->scope.operator_name,
                                  .module = is_beside ? NULL : op->scope.module};
            render_label(text, shown++ == 0 ? "fed by" : "");
            add_op(text, op->name, &scope);
            render_line(text, op);
            add_output(text, op);
        }
    }
}

/* A deep origin's stack may be cut off before the script, which these then show. */
static void add_later_access(struct text *text, const struct finding_access *access)
{
    const char *in_script = site_line_in_script(access->site);
    render_label(text, access->role);
    add_op(text, access->op, &access->scope);
    render_first_frame(text, access->site,
                       access->scope.has_forward_site ? ", forward op at " : " at ");
    if (in_script != NULL && in_script != site_innermost_line(access->site)) {
        text_add(text, ", from ");
        render_frame(text, in_script);
    }
    add_detail(text, access);
}

void render_brief_body(struct text *text, const struct described_finding *described,
                       const char *folder)
{
    const struct finding *finding = described->finding;
    if (finding->access_count > 0) {
        add_origin(text, described);
    }
    render_terms(text, &finding->terms);
    add_buffer(text, described);
    add_feeders(text, described);
    for (size_t i = 1; i < finding->access_count; i++) {
        add_later_access(text, &finding->accesses[i]);
    }
    render_last_clean_step(text, described);
    text_add(text, "\n  ");
    text_add_printable(text, finding->advice);
    text_add(text, "\n  In full: guard report ");
    text_add_printable(text, folder);
}
