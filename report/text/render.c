#include "report/text/render.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/results/lost_hooks.h"
#include "report/text/render_brief.h"
#include "report/text/render_ops.h"
#include "report/text/render_placement.h"
#include "report/text/render_terms.h"

enum {
    FIRST_FINDING_SIZE = 16 << 10,
    PLACED_OP_ROWS = 6
};

static void add_count(struct text *text, uint64_t count, const char *one, const char *many)
{
    text_add(text, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

/* However deep it is, a stack shows the script's own frame. */
static void add_stack(struct text *text, const struct site *site,
                      const struct described_finding *sources)
{
    const char *in_script = site_line_in_script(site);
    bool with_plumbing = site_innermost_line(site) == NULL;
    size_t limit = SITE_SHOWN_FRAMES;
    for (size_t i = 0; i < site->depth; i++) {
        const char *frame = site->frames[i].text;
        if ((limit > 0 || frame == in_script) && (with_plumbing || !frame_is_plumbing(frame))) {
            render_frame_with_source(text, frame, sources);
            bool is_main = strncmp(frame, "main (", strlen("main (")) == 0;
            limit = is_main || limit == 0 ? 0 : limit - 1;
        }
    }
}

/* `sources` is NULL unless the access is the origin's. */
static void add_access(struct text *text, const struct finding_access *access,
                       const struct described_finding *sources)
{
    render_label(text, access->role);
    if (scope_is_in_builtin(&access->scope)) {
        text_add_printable(text, plain_name_of(access->op, &access->scope));
        text_add(text, ": ");
    }
    text_add_printable(text, access->op);
    text_add(text, "%s", access->stream[0] != '\0' ? " on " : "");
    text_add_printable(text, access->stream);
    text_add(text, "%s", access->detail[0] != '\0' ? ", " : "");
    text_add_printable(text, access->detail);
    if (scope_has_names(&access->scope)) {
        text_add(text, "\n" MARGIN "in ");
        render_scope(text, &access->scope);
    }
    if (access->scope.has_forward_site && access->site->depth > 0) {
        text_add(text, "%sits forward op was at",
                 scope_has_names(&access->scope) ? "; " : "\n" MARGIN);
    }
    add_stack(text, access->site, sources);
}

static void add_headline(struct text *text, const struct described_finding *described, int rank,
                         uint64_t count)
{
    const struct finding *finding = described->finding;
    const char *phase = phase_name(scope_of_finding(finding).phase);
    text_add_printable(text, finding->message);
    text_add(text, "  [rank %d", rank);
    if (described->knows_step) {
        text_add(text, ", step %u", described->step);
    }
    if (phase != NULL) {
        text_add(text, ", %s", phase);
    }
    if (count > 1) {
        text_add(text, ", seen %" PRIu64 " times", count);
    }
    text_add(text, "]");
}

static void add_buffer(struct text *text, const struct described_finding *described)
{
    const struct finding *finding = described->finding;
    const struct shape *shape = &finding->element.shape;
    render_buffer_label(text, finding);
    text_add_printable(text, finding->buffer);
    if (finding->buffer_site != NULL) {
        render_first_frame(text, finding->buffer_site, ", allocated at ");
    }
    /* Without a shape there is only the offset, which the buffer's text has. */
    if (finding->element.is_known && shape->is_known && shape->rank > 0) {
        render_label(text, "element");
        text_add_index(text, described->element_index, shape->rank);
        text_add(text, " of ");
        text_add_index(text, shape->sizes, shape->rank);
    }
    render_last_clean_step(text, described);
    render_time(text, finding->terms.time_ms);
}

static void add_hop(struct text *text, const struct described_op *hop, uint32_t step_before)
{
    if (hop->step != step_before) {
        text_add(text, "step %u: ", hop->step);
    }
    if (scope_has_names(&hop->scope)) {
        render_scope(text, &hop->scope);
        text_add(text, ": ");
    }
    text_add_printable(text, hop->name);
    render_line(text, hop);
}

static void add_path(struct text *text, const struct described_finding *described)
{
    uint64_t omitted = described->finding->path.omitted_hops;
    uint32_t step = described->step;
    for (size_t i = 0; i < described->hop_count; i++) {
        render_label(text, i == 0 ? path_name_of(described->finding) : "");
        if (i == described->hop_count - 1 && omitted != 0) {
            text_add(text, "... %" PRIu64 " more ...\n" MARGIN, omitted);
        }
        add_hop(text, &described->hops[i], step);
        step = described->hops[i].step;
    }
}

static void add_table(struct text *text, const struct described_finding *described)
{
    struct op_table table = {.margin = "  "};
    text_add(text, "\n%s", table.margin);
    render_table_head(text);
    text_add(text, "  ");
    add_count(text, described->frame_count, "op", "ops");
    text_add(text, ", ending with the origin");
    for (size_t i = 0; i < described->frame_count; i++) {
        render_table_op(text, &table, &described->frames[i]);
    }
}

static void add_body(struct text *text, const struct described_finding *described)
{
    const struct finding *finding = described->finding;
    render_terms(text, &finding->terms);
    add_buffer(text, described);
    for (size_t i = 0; i < finding->access_count; i++) {
        add_access(text, &finding->accesses[i], i == 0 ? described : NULL);
    }
    render_placement(text, &described->placement, PLACED_OP_ROWS);
    add_path(text, described);
    text_add(text, "\n  ");
    text_add_printable(text, finding->advice);
    if (described->frame_count > 0) {
        add_table(text, described);
    }
}

/* With a folder, it is brief, and says where the rest is. */
static struct text render(const struct described_finding *described, int rank, uint64_t count,
                          const char *folder)
{
    for (size_t size = FIRST_FINDING_SIZE;; size *= 2) {
        struct text text = text_in(heap_allocate(size), size);
        text_add(&text, "guard: %s: ", severity_name(described->finding->severity));
        add_headline(&text, described, rank, count);
        if (folder != NULL) {
            render_brief_body(&text, described, folder);
        } else {
            add_body(&text, described);
        }
        text_add(&text, "\n");
        if (text.length < size - 1) {
            return text;
        }
        heap_free(text.bytes);
    }
}

struct text render_finding(const struct described_finding *described, int rank, uint64_t count)
{
    return render(described, rank, count, NULL);
}

struct text render_for_terminal(const struct described_finding *described, int rank,
                                const char *folder)
{
    return render(described, rank, 1, is_value_finding(described->finding) ? folder : NULL);
}

/* The two sides of a race, or the origin of a value. */
static void add_chief_accesses(struct text *text, const struct finding *finding)
{
    size_t count = min_u64(finding->access_count, is_order_finding(finding) ? 2 : 1);
    for (size_t i = 0; i < count; i++) {
        text_add(text, i == 0 ? "\n" MARGIN : ", then ");
        text_add_printable(text, finding->accesses[i].op);
        render_first_frame(text, finding->accesses[i].site, " at ");
    }
    text_add(text, "\n");
}

void render_folded_below(struct text *text, const struct finding *finding)
{
    text_add(text, "  %-*s", (int)strlen(MARGIN) - 2, "also");
    text_add_printable(text, finding->message);
    add_chief_accesses(text, finding);
}

void render_folded_apart(struct text *text, const struct described_finding *described, int rank,
                         const struct site *of_race)
{
    text_add(text, "guard: also from the race");
    render_first_frame(text, of_race, " at ");
    text_add(text, ": ");
    add_headline(text, described, rank, 1);
    add_chief_accesses(text, described->finding);
}

void render_totals(struct text *text, const uint64_t by_severity[SEVERITY_COUNT])
{
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
        text_add(text, "%s%" PRIu64 " %s%s", severity > 0 ? ", " : "", by_severity[severity],
                 severity_name(severity), by_severity[severity] == 1 ? "" : "s");
    }
}

static const struct {
    const char *one;
    const char *many;
} COUNTER_WORDS[COUNTER_COUNT] = {
    [SEEN_LAUNCHES] = {"launch", "launches"},
    [SEEN_COPIES] = {"copy", "copies"},
    [SEEN_GEMMS] = {"GEMM", "GEMMs"},
    [SEEN_COLLECTIVES] = {"collective", "collectives"},
    [SEEN_SCANS] = {"scan", "scans"},
    [WATCH_ALERTS] = {"alert made it scan every op", "alerts made it scan every op"},
    [INFERRED_OPS] = {"op's footprint was inferred", "ops' footprints were inferred"},
    [MISSED_UNKNOWN_OPS] = {"op of unknown footprint", "ops of unknown footprint"},
    [MISSED_UNSAMPLED_OPS] = {"op's values outside the sample", "ops' values outside the sample"},
    [MISSED_WEIGHTS] = {"weight's last update", "weights' last updates"},
    [MISSED_SCANS] = {"scan skipped", "scans skipped"},
    [MISSED_PENDING_SCANS] = {"scan still pending", "scans still pending"},
    [MISSED_CAPTURED_CALLS] = {"captured call", "captured calls"},
    [MISSED_GRAPH_LAUNCHES] = {"launch of an unknown graph", "launches of unknown graphs"},
    [MISSED_PAIRS] = {"pair of accesses undecided", "pairs of accesses undecided"},
    [MISSED_QUERIED_PAIRS] = {"pair ordered only by a query", "pairs ordered only by a query"},
    [MISSED_HOST_SIDES] = {"pinned transfer", "pinned transfers"},
    [MISSED_HOST_TRANSFERS] = {"pinned transfer not fully watched",
                               "pinned transfers not fully watched"},
    [MISSED_COMPANION] = {"process's modules, losses and weights",
                          "processes' modules, losses and weights"},
    [MISSED_LOSSES] = {"optimizer step's loss", "optimizer steps' losses"},
    [MISSED_HISTORY] = {"access dropped from history", "accesses dropped from history"},
    [MISSED_STREAMS] = {"stream merged with others", "streams merged with others"},
    [MISSED_EVENTS] = {"event followed inexactly", "events followed inexactly"},
    [MISSED_STACKS] = {"stack shortened", "stacks shortened"},
    [MISSED_TRACE_OPS] = {"op dropped from the trace", "ops dropped from the trace"},
    [MISSED_RECORDS] = {"record past the log's limit", "records past the log's limit"},
    [MISSED_FINDINGS] = {"finding past the limit", "findings past the limit"},
};

static void add_counter(struct text *text, const struct coverage *coverage, enum counter counter)
{
    if (counter >= LOST_ALLOCATOR) {
        text_add(text, "what PyTorch's %s hook tells",
                 torch_hook_name((enum torch_hook)(counter - LOST_ALLOCATOR)));
        return;
    }
    text_add(text, "%s", counter == MISSED_HOST_SIDES ? "the host's side of " : "");
    add_count(text, coverage->counts[counter], COUNTER_WORDS[counter].one,
              COUNTER_WORDS[counter].many);
}

void render_coverage(struct text *text, const struct coverage *coverage, bool is_cut_short)
{
    for (enum counter counter = 0; counter <= SEEN_SCANS; counter++) {
        text_add(text, counter == 0 ? "saw " : ", ");
        add_counter(text, coverage, counter);
    }
    for (enum counter counter = WATCH_ALERTS; counter <= INFERRED_OPS; counter++) {
        if (coverage->counts[counter] != 0) {
            text_add(text, "; ");
            add_counter(text, coverage, counter);
        }
    }
    bool has_missed = false;
    text_add(text, "; missed ");
    for (enum counter counter = MISSED_UNKNOWN_OPS; counter < COUNTER_COUNT; counter++) {
        if (coverage->counts[counter] != 0) {
            text_add(text, "%s", has_missed ? ", " : "");
            add_counter(text, coverage, counter);
            has_missed = true;
        }
    }
    if (is_cut_short) {
        text_add(text, "%sall that came after the log was cut short", has_missed ? ", and " : "");
    } else if (!has_missed) {
        text_add(text, "nothing");
    }
}
