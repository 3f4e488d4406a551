#include "report/text/render_brief.h"

#include "report/text/render_ops.h"
#include "report/text/render_placement.h"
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
    render_buffer_label(text, finding);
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

/* What it shares with the origin is left out: the line, and the module or the start of its path. */
static void add_feeder(struct text *text, const struct described_op *op,
                       const struct finding_access *born)
{
    const char *path = module_path_of(&op->scope);
    const char *outer = module_path_of(&born->scope);
    text_add_printable(text, plain_name_of(op->name, &op->scope));
    if (path != NULL && !is_same_name(path, outer)) {
        size_t shared = outer != NULL ? strlen(outer) : 0;
        bool is_inside = shared > 0 && strncmp(path, outer, shared) == 0 && path[shared] == '.';
        struct module module = {.path = is_inside ? path + shared : path,
                                .class_name = module_class_of(&op->scope)};
        text_add(text, " in ");
        render_scope(text, &(struct scope){.module = &module});
    }
    if (!is_same_name(op->line, site_innermost_line(born->site))) {
        render_line(text, op);
    }
    add_output(text, op);
}

/* The nearest first. */
static void add_feeders(struct text *text, const struct described_finding *described)
{
    size_t shown = 0;
    for (unsigned distance = 1; distance <= SHOWN_FEEDERS; distance++) {
        for (size_t i = described->frame_count; i-- > 0 && shown < SHOWN_FEEDERS;) {
            if (described->frames[i].distance == distance) {
                render_label(text, shown++ == 0 ? "fed by" : "");
                add_feeder(text, &described->frames[i], &described->finding->accesses[0]);
            }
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
    if (described->placement.op_count > 0) {
        render_placement(text, &described->placement, SHOWN_FEEDERS);
    } else {
        add_feeders(text, described);
    }
    for (size_t i = 1; i < finding->access_count; i++) {
        add_later_access(text, &finding->accesses[i]);
    }
    render_last_clean_step(text, described);
    text_add(text, "\n  ");
    text_add_printable(text, finding->advice);
    text_add(text, "\n  In full: guard report ");
    text_add_printable(text, folder);
}
