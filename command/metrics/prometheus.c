/* All are gauges, since a new run starts them afresh. None has a series for each rank. */
#include "command/metrics/prometheus.h"

#include <limits.h>
#include <unistd.h>

#include "command/ranks/model.h"
#include "command/shell/save_file.h"
#include "command/text/print_processes.h"

enum {
    LABELS_SIZE = 4 * PATH_MAX
};

struct sheet {
    FILE *stream;
    const char *source; /* labels that keep apart the files of one collector */
    const char *metric;
};

static void add_label(struct text *labels, const char *name, const char *value)
{
    struct text printable = TEXT_OF_SIZE(PATH_MAX / 2);
    text_add_printable(&printable, value);
    text_add(labels, ",%s=\"", name);
    for (const char *next = printable.bytes; *next != '\0'; next++) {
        text_add(labels, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    }
    text_add(labels, "\"");
}

static void begin_metric(struct sheet *sheet, const char *name, const char *help)
{
    sheet->metric = name;
    fprintf(sheet->stream, "# HELP libguard_%s %s\n# TYPE libguard_%s gauge\n", name, help, name);
}

static void add_sample(const struct sheet *sheet, const char *labels, long long value)
{
    fprintf(sheet->stream, "libguard_%s{%s%s} %lld\n", sheet->metric, sheet->source, labels, value);
}

static void add_sample_with(const struct sheet *sheet, const char *name, const char *label,
                            long long value)
{
    struct text labels = TEXT_OF_SIZE(LABELS_SIZE);
    add_label(&labels, name, label);
    add_sample(sheet, labels.bytes, value);
}

static void add_kind_labels(struct text *labels, const json_t *finding)
{
    add_label(labels, "severity", severity_name(severity_of(finding)));
    add_label(labels, "check", string_field(finding, "check"));
    add_label(labels, "kind", string_field(finding, "kind"));
}

static void add_findings(struct sheet *sheet, const struct merged *merged)
{
    json_t *by_kind = json_object();
    long long totals[SEVERITY_COUNT] = {0};
    for (size_t i = 0; i < json_array_size(merged->findings); i++) {
        const json_t *finding = json_array_get(merged->findings, i);
        if (!is_folded(finding)) {
            struct text labels = TEXT_OF_SIZE(LABELS_SIZE);
            add_kind_labels(&labels, finding);
            add_to_field(by_kind, labels.bytes, 1);
            totals[severity_of(finding)]++;
        }
    }
    begin_metric(sheet, "findings", "Findings, without echoes and repeats from other ranks.");
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
        add_sample_with(sheet, "severity", severity_name(severity), totals[severity]);
    }
    begin_metric(sheet, "findings_by_kind", "The same findings, for each kind that has any.");
    const char *labels = NULL;
    json_t *count = NULL;
    json_object_foreach(by_kind, labels, count)
    {
        add_sample(sheet, labels, json_integer_value(count));
    }
    json_decref(by_kind);
}

static void add_verdict(struct sheet *sheet, const json_t *verdict)
{
    begin_metric(sheet, "verdict_info", "The error or warning that the report begins with.");
    if (verdict == NULL) {
        return;
    }
    struct text labels = TEXT_OF_SIZE(LABELS_SIZE);
    add_kind_labels(&labels, verdict);
    text_add(&labels, ",rank=\"%lld\"", (long long)number_field(verdict, "rank"));
    add_label(&labels, "host", string_field(verdict, "host"));
    add_label(&labels, "module", string_field(verdict, "module"));
    add_sample(sheet, labels.bytes, 1);
}

static void add_states(struct sheet *sheet, const struct merged *merged)
{
    begin_metric(sheet, "processes", "Guarded processes, by state.");
    for (enum state state = 0; state < STATE_COUNT; state++) {
        long long count = 0;
        for (size_t i = 0; i < json_array_size(merged->processes); i++) {
            count += field_is(json_array_get(merged->processes, i), "state", state_name(state));
        }
        add_sample_with(sheet, "state", state_name(state), count);
    }
    size_t unguarded = 0;
    for (size_t i = 0; i < json_array_size(merged->jobs); i++) {
        const json_t *job = json_array_get(merged->jobs, i);
        unguarded += json_array_size(json_object_get(job, "unguarded_ranks"));
    }
    begin_metric(sheet, "unguarded_ranks", "Ranks of which there is no log.");
    add_sample(sheet, "", (long long)unguarded);
}

static long long greatest_in_pulses(const json_t *processes, const char *field)
{
    long long greatest = 0;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *pulse = json_object_get(json_array_get(processes, i), "last_seen");
        long long value = number_field(pulse, field);
        greatest = value > greatest ? value : greatest;
    }
    return greatest;
}

static void add_progress(struct sheet *sheet, const json_t *processes)
{
    begin_metric(sheet, "step", "The furthest step of any process, or 0 if none is known.");
    add_sample(sheet, "", greatest_in_pulses(processes, "step"));
    begin_metric(sheet, "last_seen_timestamp_seconds", "When a process last updated its log.");
    add_sample(sheet, "", greatest_in_pulses(processes, "time_ms") / MILLISECONDS_PER_SECOND);
}

static void add_coverage(struct sheet *sheet, const struct merged *merged)
{
    struct coverage sum = {0};
    long long given_up = 0;
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        add_coverage_of(process, &sum);
        given_up += string_field(process, "gave_up")[0] != '\0';
    }
    begin_metric(sheet, "coverage", "What was seen and missed, summed over the processes.");
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        add_sample_with(sheet, "counter", coverage_field(counter), (long long)sum.counts[counter]);
    }
    begin_metric(sheet, "stopped_early", "Processes in which the guard gave up.");
    add_sample(sheet, "", given_up);
    begin_metric(sheet, "logs_readable", "0 if some log could not be read whole, and else 1.");
    add_sample(sheet, "", !merged->is_incomplete);
}

/* As it was given, so that the label stays the same once the folder has been made. */
static void add_folder_label(struct text *labels, const char *folder)
{
    char here[PATH_MAX] = "";
    struct text path = TEXT_OF_SIZE(PATH_MAX);
    bool is_relative = folder[0] != '/' && getcwd(here, sizeof(here)) != NULL;
    text_add(&path, "%s%s%s", here, is_relative ? "/" : "", folder);
    add_label(labels, "dir", path.bytes);
}

bool prometheus_write(const struct merged *merged, const char *folder, const char *run,
                      const char *path)
{
    struct text source = TEXT_OF_SIZE(LABELS_SIZE);
    add_folder_label(&source, folder);
    if (run != NULL) {
        add_label(&source, "run", run);
    }
    char *bytes = NULL;
    size_t size = 0;
    struct sheet sheet = {.stream = open_memstream(&bytes, &size),
                          .source = source.bytes + strlen(",")};
    bool is_whole = sheet.stream != NULL;
    if (is_whole) {
        add_findings(&sheet, merged);
        add_verdict(&sheet, merged->verdict);
        add_states(&sheet, merged);
        add_progress(&sheet, merged->processes);
        add_coverage(&sheet, merged);
        is_whole = fclose(sheet.stream) == 0;
    }
    bool is_saved = save_file("the metrics", path, is_whole ? bytes : NULL, size);
    free(bytes);
    return is_saved;
}
