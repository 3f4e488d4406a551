#include "report/render.h"

#include <inttypes.h>
#include <string.h>

#define MARGIN "           "

static void add_count(struct text *text, uint64_t count, const char *one, const char *many)
{
    text_add(text, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

/* The log has whole paths; the terminal gets only the file's name. */
static void add_frame(struct text *text, const char *frame)
{
    const char *slash = strrchr(frame, '/');
    text_add_printable(text, slash != NULL ? slash + 1 : frame);
}

static bool is_all_plumbing(const struct site *site)
{
    for (size_t i = 0; i < site->depth; i++) {
        if (!frame_is_plumbing(site->frames[i].text)) {
            return false;
        }
    }
    return true;
}

static void add_frames(struct text *text, const struct site *site, const char *before, size_t limit)
{
    bool with_plumbing = is_all_plumbing(site);
    for (size_t i = 0; i < site->depth && limit > 0; i++) {
        const char *frame = site->frames[i].text;
        if (with_plumbing || !frame_is_plumbing(frame)) {
            text_add(text, "%s", before);
            add_frame(text, frame);
            limit = strncmp(frame, "main (", strlen("main (")) == 0 ? 0 : limit - 1;
        }
    }
}

static void add_access(struct text *text, const struct finding_access *access)
{
    size_t role_length = strlen(access->role);
    text_add(text, "\n  ");
    text_add_printable(text, access->role);
    text_add(text, "%*s", (int)(max_u64(strlen(MARGIN) - 2, role_length + 1) - role_length), "");
    text_add_printable(text, access->op);
    text_add(text, " on ");
    text_add_printable(text, access->stream);
    text_add(text, "%s", access->detail[0] != '\0' ? ", " : "");
    text_add_printable(text, access->detail);
    add_frames(text, access->site, "\n" MARGIN, SITE_SHOWN_FRAMES);
}

void render_finding(struct text *text, const struct finding *finding, int rank, uint64_t count)
{
    text_add(text, "guard: %s: ", severity_name(finding->severity));
    text_add_printable(text, finding->message);
    text_add(text, "  [rank %d", rank);
    if (finding->step != 0) {
        text_add(text, ", step %u", finding->step);
    }
    if (count > 1) {
        text_add(text, ", seen %" PRIu64 " times", count);
    }
    text_add(text, "]\n  buffer   ");
    text_add_printable(text, finding->buffer);
    if (finding->buffer_site != NULL) {
        add_frames(text, finding->buffer_site, ", allocated at ", 1);
    }
    for (size_t i = 0; i < finding->access_count; i++) {
        add_access(text, &finding->accesses[i]);
    }
    text_add(text, "\n  ");
    text_add_printable(text, finding->advice);
    text_end_line(text);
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
    [INFERRED_OPS] = {"op's footprint was inferred", "ops' footprints were inferred"},
    [MISSED_UNKNOWN_OPS] = {"op of unknown footprint", "ops of unknown footprint"},
    [MISSED_SCANS] = {"scan skipped", "scans skipped"},
    [MISSED_PENDING_SCANS] = {"scan still pending", "scans still pending"},
    [MISSED_CAPTURED_CALLS] = {"call captured in a graph", "calls captured in graphs"},
    [MISSED_GRAPH_LAUNCHES] = {"graph launch", "graph launches"},
    [MISSED_PAIRS] = {"pair of accesses undecided", "pairs of accesses undecided"},
    [MISSED_HISTORY] = {"access dropped from history", "accesses dropped from history"},
    [MISSED_TRACE_OPS] = {"op dropped from the trace", "ops dropped from the trace"},
    [MISSED_FINDINGS] = {"finding past the limit", "findings past the limit"},
};

static void add_counter(struct text *text, const struct coverage *coverage, enum counter counter)
{
    add_count(text, coverage->counts[counter], COUNTER_WORDS[counter].one,
              COUNTER_WORDS[counter].many);
}

void render_coverage(struct text *text, const struct coverage *coverage)
{
    for (enum counter counter = 0; counter < INFERRED_OPS; counter++) {
        text_add(text, counter == 0 ? "saw " : ", ");
        add_counter(text, coverage, counter);
    }
    if (coverage->counts[INFERRED_OPS] != 0) {
        text_add(text, "; ");
        add_counter(text, coverage, INFERRED_OPS);
    }
    bool has_missed = false;
    text_add(text, "; missed ");
    for (enum counter counter = INFERRED_OPS + 1; counter < COUNTER_COUNT; counter++) {
        if (coverage->counts[counter] != 0) {
            text_add(text, "%s", has_missed ? ", " : "");
            add_counter(text, coverage, counter);
            has_missed = true;
        }
    }
    text_add(text, "%s", has_missed ? "" : "nothing");
}
