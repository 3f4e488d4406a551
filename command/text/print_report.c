#include "command/text/print_report.h"

#include <time.h>

#include "command/ranks/rank_list.h"
#include "command/shell/console.h"
#include "command/text/print_processes.h"
#include "report/text/render.h"
#include "report/text/render_ops.h"

enum {
    SMALL_FOLDER = 16, /* processes */
    SHOWN_FINDINGS = 10,
    SHOWN_JOBS = 10,
    SHOWN_RUNS = 3,
    DATE_SIZE = 32
};

void add_place(struct text *line, const json_t *finding)
{
    text_add(line, "%s", string_field(finding, "host"));
    if (string_field(finding, "gpu")[0] != '\0') {
        text_add(line, ", GPU %lld (%s)", (long long)number_field(finding, "device"),
                 string_field(finding, "gpu"));
    }
}

/* Those of the origin, or of a race's later access. The message may have the line already. */
static void add_module_and_line(struct text *line, const json_t *record)
{
    struct finding finding;
    struct described_finding described = finding_from(record, &finding);
    const struct finding_access *chief = chief_access_of(&finding);
    if (chief != NULL && chief->scope.module != NULL) {
        text_add(line, ", in ");
        render_scope(line, &(struct scope){.module = chief->scope.module});
    }
    const char *frame = chief != NULL ? site_innermost_line(chief->site) : NULL;
    if (frame != NULL) {
        struct text place = TEXT_OF_SIZE(FRAME_TEXT_SIZE);
        render_frame(&place, frame);
        if (frame_is_python(frame)) {
            place.bytes[length_of_file_and_line(place.bytes)] = '\0';
        }
        if (strstr(finding.message, place.bytes) == NULL) {
            text_add(line, ", at %s", place.bytes);
        }
    }
    read_finding_free(&described);
}

static void print_verdict(const struct merged *merged)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    const json_t *first = merged->verdict;
    if (first == NULL) {
        printf("verdict: no error or warning%s\n",
               merged->is_incomplete ? " in what could be read" : "");
        return;
    }
    text_add(&line, "verdict: %s: %s  [rank %lld", string_field(first, "severity"),
             string_field(first, "message"), (long long)number_field(first, "rank"));
    if (has_field(first, "step")) {
        text_add(&line, ", step %lld", (long long)number_field(first, "step"));
    }
    add_module_and_line(&line, first);
    text_add(&line, ", on ");
    add_place(&line, first);
    if (json_array_size(merged->jobs) > 1) {
        text_add(&line, ", in job %lld", (long long)number_field(first, "job"));
    }
    text_add(&line, "]");
    print_line(line.bytes);
}

void add_job_name(struct text *line, const json_t *job, size_t number)
{
    text_add(line, "job %zu (attempt %lld", number, (long long)number_field(job, "attempt"));
    if (string_field(job, "launch_id")[0] != '\0') {
        text_add(line, " of %s", string_field(job, "launch_id"));
    }
    if (string_field(job, "run")[0] != '\0') {
        text_add(line, ", run %s", string_field(job, "run"));
    }
    text_add(line, ")");
}

void add_census(struct text *line, const json_t *job)
{
    const json_t *unguarded = json_object_get(job, "unguarded_ranks");
    long long guarded = number_field(job, "guarded");
    if (number_field(job, "world_size") > 1) {
        text_add(line, "%lld of %lld ranks were guarded", guarded,
                 (long long)number_field(job, "world_size"));
    } else {
        text_add(line, "%lld %s guarded", guarded, guarded == 1 ? "rank was" : "ranks were");
    }
    if (json_array_size(unguarded) > 0) {
        text_add(line, "; there is no log of ");
        text_add_ranks(line, unguarded);
    }
    if (number_field(job, "unjoined_communicators") > 0) {
        text_add(line, "; %lld communicators were not seen being made, and were not compared",
                 (long long)number_field(job, "unjoined_communicators"));
    }
}

void add_named_census(struct text *line, const json_t *jobs, size_t number)
{
    if (json_array_size(jobs) > 1) {
        add_job_name(line, json_array_get(jobs, number), number);
        text_add(line, ": ");
    }
    add_census(line, json_array_get(jobs, number));
}

/* The newest jobs matter most. */
static void print_jobs(const struct merged *merged, bool shows_all)
{
    const json_t *jobs = merged->jobs;
    size_t count = json_array_size(jobs);
    size_t first = shows_all ? 0 : count - min_u64(count, SHOWN_JOBS);
    if (first > 0) {
        printf("%zu earlier jobs; %s lists them\n", first, flags_for_all(merged));
    }
    for (size_t i = first; i < count; i++) {
        struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
        add_named_census(&line, jobs, i);
        print_line(line.bytes);
    }
    putchar('\n');
}

static void print_ranks(const char *label, const json_t *ranks, const char *remark)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    text_add(&line, "  %-8s ", label);
    text_add_ranks(&line, ranks);
    printf("%s%s\n", line.bytes, remark);
}

static void print_company(const json_t *finding, bool names_job)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    text_add(&line, "  host     ");
    add_place(&line, finding);
    if (names_job) {
        text_add(&line, ", in job %lld", (long long)number_field(finding, "job"));
    }
    print_line(line.bytes);
    const json_t *ranks = json_object_get(finding, "ranks");
    if (json_array_size(ranks) > 1 && !field_is(finding, "check", "collective")) {
        print_ranks("found on", ranks, "");
    }
    if (has_field(finding, "echo_ranks")) {
        print_ranks("echoes", json_object_get(finding, "echo_ranks"), " received it");
    }
    const json_t *consequences = json_object_get(finding, "consequences");
    for (size_t i = 0; i < json_array_size(consequences); i++) {
        struct text then = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
        text_add(&then, "  then     %s", string_at(consequences, i, ""));
        print_line(then.bytes);
    }
}

void add_folded_findings(struct text *text, const struct merged *merged, const json_t *race)
{
    const json_t *folded = json_object_get(race, "folded");
    size_t count = json_array_size(folded);
    for (size_t i = 0; i < min_u64(count, SHOWN_FOLDS); i++) {
        struct finding finding;
        struct described_finding described =
            finding_from(json_array_get(merged->findings, (size_t)number_at(folded, i)), &finding);
        render_folded_below(text, &finding);
        read_finding_free(&described);
    }
    if (count > SHOWN_FOLDS) {
        text_add(text, "  also     %zu more; %s shows them\n", count - SHOWN_FOLDS,
                 flags_for_all(merged));
    }
}

static void print_finding(const struct merged *merged, const json_t *record, bool has_company)
{
    struct finding finding;
    struct described_finding described = finding_from(record, &finding);
    struct text text = render_finding(&described, (int)number_field(record, "rank"),
                                      (uint64_t)number_field(record, "count"));
    size_t header = strcspn(text.bytes, "\n") + 1;
    fwrite(text.bytes, 1, header, stdout);
    if (has_company) {
        print_company(record, json_array_size(merged->jobs) > 1);
    }
    struct text folded = TEXT_OF_SIZE(FOLDED_FINDINGS_SIZE);
    add_folded_findings(&folded, merged, record);
    printf("%s%s\n", text.bytes + header, folded.bytes);
    heap_free(text.bytes);
    read_finding_free(&described);
}

static void print_totals(const struct merged *merged, size_t folded)
{
    struct text totals = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    size_t count = json_array_size(merged->processes);
    if (folded > 0) {
        printf("%zu %s from other ranks %s folded into the findings above\n", folded,
               folded == 1 ? "echo or repeat" : "echoes and repeats", folded == 1 ? "is" : "are");
    }
    render_totals(&totals, merged->totals);
    printf("%s in %zu process%s\n", totals.bytes, count, count == 1 ? "" : "es");
}

void add_older_runs(struct text *line, const struct merged *merged)
{
    size_t count = json_array_size(merged->older_runs);
    size_t faulty = 0;
    for (size_t i = 0; i < count; i++) {
        faulty += has_field(json_array_get(merged->older_runs, i), "has_errors");
    }
    text_add(line, "this is the newest run; %zu older run%s", count, count == 1 ? "" : "s");
    if (faulty > 0) {
        text_add(line, ", %zu with errors,", faulty);
    }
    text_add(line,
             count == 1 ? " is left out, and --all adds it" : " are left out, and --all adds them");
}

static void add_shell_word(struct text *line, const char *word)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:@_";
    if (word[strspn(word, PLAIN)] == '\0') {
        text_add(line, "%s", word);
        return;
    }
    /* What must not reach the terminal is spelt out, as bash and zsh read it. */
    text_add(line, "'");
    while (*word != '\0') {
        int length = printable_length(word);
        if (length == 0) {
            text_add(line, "'$'\\x%02x''", (unsigned char)*word);
        } else if (*word == '\'') {
            text_add(line, "'\\''");
        } else {
            text_add(line, "%.*s", length, word);
        }
        word += length > 0 ? length : 1;
    }
    text_add(line, "'");
}

/* A name that is used again leads to its newest run. */
static void print_older_run(const json_t *run, json_t *names)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    char date[DATE_SIZE] = "";
    time_t started = (time_t)number_field(run, "started");
    struct tm local;
    if (localtime_r(&started, &local) != NULL) {
        strftime(date, sizeof(date), "%F %T", &local);
    }
    text_add(&line, "  started %s%s", date, has_field(run, "has_errors") ? ", with errors" : "");
    const char *name = string_field(run, "run");
    if (name[0] != '\0') {
        text_add(&line, ": --run ");
        add_shell_word(&line, name);
        text_add(&line, "%s", has_field(names, name) ? " --all" : "");
        json_object_set_new(names, name, json_true());
    }
    print_line(line.bytes);
}

static void print_older_runs(const struct merged *merged)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    add_older_runs(&line, merged);
    print_line(line.bytes);
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(merged->jobs); i++) {
        json_object_set_new(names, string_field(json_array_get(merged->jobs, i), "run"),
                            json_true());
    }
    for (size_t i = 0; i < min_u64(json_array_size(merged->older_runs), SHOWN_RUNS); i++) {
        print_older_run(json_array_get(merged->older_runs, i), names);
    }
    json_decref(names);
}

void print_report(const struct merged *merged, bool wants_all)
{
    size_t process_count = json_array_size(merged->processes);
    bool shows_all = wants_all || process_count <= SMALL_FOLDER;
    bool has_company =
        process_count > 1 || number_field(json_array_get(merged->jobs, 0), "world_size") > 1;
    print_verdict(merged);
    if (has_company) {
        print_jobs(merged, shows_all);
    } else {
        putchar('\n');
    }
    const json_t *lead = merged->verdict;
    if (lead != NULL) {
        print_finding(merged, lead, has_company);
    }
    size_t told = lead != NULL;
    size_t folded = 0;
    for (size_t i = 0; i < json_array_size(merged->findings); i++) {
        const json_t *finding = json_array_get(merged->findings, i);
        if (!wants_all && is_folded(finding)) {
            folded += !has_field(finding, "folded_under");
        } else if (finding != lead && (told++ < SHOWN_FINDINGS || shows_all)) {
            print_finding(merged, finding, has_company);
        }
    }
    if (!shows_all && told > SHOWN_FINDINGS) {
        printf("%zu more findings; %s shows them\n\n", told - SHOWN_FINDINGS,
               flags_for_all(merged));
    }
    print_processes(merged, shows_all);
    print_totals(merged, folded);
    if (json_array_size(merged->older_runs) > 0) {
        print_older_runs(merged);
    }
}

void print_lone_finding(const struct merged *merged, const json_t *finding)
{
    print_finding(merged, finding, true);
}

void print_closing(const struct merged *merged, bool wants_all)
{
    bool shows_all = wants_all || json_array_size(merged->processes) <= SMALL_FOLDER;
    size_t folded = 0;
    for (size_t i = 0; i < json_array_size(merged->findings); i++) {
        const json_t *finding = json_array_get(merged->findings, i);
        folded += is_folded(finding) && !has_field(finding, "folded_under");
    }
    print_verdict(merged);
    print_jobs(merged, shows_all);
    print_processes(merged, shows_all);
    print_totals(merged, folded);
}
