#include "report/writer.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <time.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/containers/table.h"
#include "common/results/quota.h"
#include "common/results/suppressions.h"
#include "reducers/findings/ledger.h"
#include "report/log.h"
#include "report/log/scoreboard.h"
#include "report/records/describe.h"
#include "report/records/log_findings.h"
#include "report/records/source_lines.h"
#include "report/text/render.h"
#include "report/wording/wording.h"

enum {
    PATH_WAIT_SECONDS = 2,
    TOLD_FOLDS = 2 /* of each race. One more line then says that there are others */
};

/* A finding that is in the log. Its id is its place among them, from 1. */
struct shown {
    struct shown *next;
    uint64_t count;
    uint64_t logged_count;
    const char *fields; /* of its record, for the job to ask for */
};

/* The race that was told in full for a fault. */
struct told_race {
    enum severity severity;
    const struct site *later_site;
    size_t fold_count;
};

static struct suppression *rules;
static uint64_t ignored_count;
static struct shown *oldest_shown;
static struct shown **end_of_shown = &oldest_shown;
static struct quota kinds;
static size_t shown_count;
static struct table shown_by_key;
static struct table races_by_fault;
static uint64_t totals[SEVERITY_COUNT];
static uint64_t error_sightings;

void writer_begin(void)
{
    const char *path = option_from_environment(OPTION_SUPPRESS);
    rules = path != NULL ? suppressions_read(path) : NULL;
    ledger_begin(rules);
    source_lines_begin();
}

/* Frames may outweigh all the room that is kept for errors, or for the first of each kind. */
static char *log_what_fits(struct described_finding *described, int rank)
{
    static const enum log_class CLASSES[SEVERITY_COUNT] = {
        [SEVERITY_ERROR] = LOG_ERROR,
        [SEVERITY_WARNING] = LOG_WARNING,
        [SEVERITY_NOTE] = LOG_NOTEWORTHY,
    };
    const struct finding *finding = described->finding;
    enum log_class class = CLASSES[finding->severity];
    char *fields = log_finding(described, shown_count + 1, rank, class);
    if (fields != NULL) {
        return fields;
    }
    bool is_first = quota_used(&kinds, finding) == 0;
    if (!is_first && (class != LOG_ERROR || described->frame_count == 0)) {
        return NULL;
    }
    described->frame_count = 0;
    return log_finding(described, shown_count + 1, rank, is_first ? LOG_FIRST_OF_KIND : class);
}

/* Only what is shown gets here, so a race that is silenced leaves its place to the next. */
static struct told_race *race_to_fold_under(const struct finding *finding)
{
    if (finding->fault == 0) {
        return NULL;
    }
    struct told_race *race = table_get(&races_by_fault, finding->fault);
    if (race != NULL && severity_folds_under(finding->severity, race->severity)) {
        return race;
    }
    if (is_order_finding(finding)) {
        race = race != NULL ? race : HEAP_NEW(struct told_race);
        *race = (struct told_race){finding->severity, finding->accesses[1].site, 0};
        table_put(&races_by_fault, finding->fault, race);
    }
    return NULL;
}

/* NULL if there is no log, and so the terminal must have everything. */
static const char *folder_of_log(struct text *folder)
{
    const char *path = log_path();
    if (path == NULL) {
        return NULL;
    }
    text_add(folder, "%s", path);
    return dirname(folder->bytes);
}

static void tell(const struct described_finding *described, int rank)
{
    const struct finding *finding = described->finding;
    struct told_race *race = race_to_fold_under(finding);
    totals[finding->severity] += race == NULL;
    if (finding->severity == SEVERITY_NOTE && finding->follows == NULL) {
        return;
    }
    log_flush();
    if (race != NULL && ++race->fold_count > TOLD_FOLDS) {
        if (race->fold_count == TOLD_FOLDS + 1) {
            message("more follows from that race; 'guard report' lists it");
        }
        return;
    }
    struct text text;
    if (race != NULL) {
        text = text_in(heap_allocate(RENDERED_FOLD_SIZE), RENDERED_FOLD_SIZE);
        render_folded_apart(&text, described, rank, race->later_site);
    } else {
        struct text folder = TEXT_OF_SIZE(PATH_MAX);
        text = render_for_terminal(described, rank, folder_of_log(&folder));
    }
    stderr_print(text.bytes, text.length);
    heap_free(text.bytes);
}

/* The log comes first, so that it holds everything that was ever printed. NULL if it is full. */
static struct shown *show(struct finding *finding, uint64_t key, int rank)
{
    word_finding(finding);
    struct described_finding whole = describe_finding(finding);
    struct described_finding described = whole;
    const char *fields = log_what_fits(&described, rank);
    if (fields == NULL) {
        described_finding_free(&whole);
        return NULL;
    }
    struct shown *newest = HEAP_NEW(struct shown);
    *end_of_shown = newest;
    end_of_shown = &newest->next;
    shown_count++;
    quota_use(&kinds, finding);
    newest->logged_count = 1;
    newest->fields = fields;
    table_put(&shown_by_key, key, newest);
    tell(&described, rank);
    described_finding_free(&whole);
    return newest;
}

/* Returns where the entry's sightings are to be counted. */
static uint64_t *write_entry(struct entry *entry, int rank)
{
    struct finding *finding = entry->finding;
    if (is_in_ignored_region(finding)) {
        return &ignored_count;
    }
    name_stacks(finding);
    struct suppression *rule = suppression_for(rules, finding);
    if (rule != NULL) {
        return &rule->hits;
    }
    entry->is_heard_error = finding->severity == SEVERITY_ERROR;
    /* At once: it may find no room in the log, and the process may not live to another update. */
    if (finding->severity != SEVERITY_NOTE) {
        scoreboards_mark(finding->severity == SEVERITY_ERROR ? MARK_ERROR : MARK_WARNING);
    }
    struct shown *first = table_get(&shown_by_key, entry->key);
    if (first == NULL && quota_used(&kinds, finding) < FINDINGS_PER_KIND) {
        first = show(finding, entry->key, rank);
    }
    return first != NULL ? &first->count : NULL;
}

/* A module gets its path just after its first op. Only a rule is worth waiting for that. */
static bool is_too_early_for(const struct entry *entry)
{
    static const struct entry *awaited;
    static time_t since;
    if (!suppressions_await_path(rules, entry->finding)) {
        return false;
    }
    if (awaited != entry) {
        awaited = entry;
        since = time(NULL);
    }
    return difftime(time(NULL), since) < PATH_WAIT_SECONDS;
}

void writer_write_findings(int rank, bool is_final)
{
    for (struct entry *entry; (entry = ledger_oldest_unwritten()) != NULL; ledger_mark_written()) {
        if (!is_final && is_too_early_for(entry)) {
            return;
        }
        entry->tally = write_entry(entry, rank);
    }
}

static void tally_sightings(void)
{
    for (struct entry *entry = ledger_first(); entry != NULL && entry->finding == NULL;
         entry = entry->next) {
        uint64_t growth = entry->count - entry->tallied_count;
        entry->tallied_count += growth;
        error_sightings += entry->is_heard_error ? growth : 0;
        if (entry->tally != NULL) {
            *entry->tally += growth;
        } else {
            coverage_add(MISSED_FINDINGS, (int64_t)growth);
        }
    }
}

void writer_log_counts(void)
{
    tally_sightings();
    uint64_t id = 1;
    for (struct shown *shown = oldest_shown; shown != NULL; shown = shown->next, id++) {
        if (shown->count != shown->logged_count) {
            shown->logged_count = shown->count;
            log_count(id, shown->count);
        }
    }
}

void writer_sum_up(struct text *line)
{
    uint64_t suppressed = ignored_count;
    for (const struct suppression *rule = rules; rule != NULL; rule = rule->next) {
        log_suppression(rule->rule, rule->hits);
        suppressed += rule->hits;
    }
    if (ignored_count != 0) {
        log_suppression("ignored regions", ignored_count);
    }
    render_totals(line, totals);
    if (rules != NULL || suppressed != 0) {
        text_add(line, ", %" PRIu64 " suppressed", suppressed);
    }
}

uint64_t writer_total(enum severity severity)
{
    return totals[severity];
}

uint64_t writer_error_sightings(void)
{
    tally_sightings();
    return error_sightings;
}

void writer_list_findings(struct text *text)
{
    tally_sightings();
    text_add(text, "[");
    for (const struct shown *shown = oldest_shown; shown != NULL; shown = shown->next) {
        text_add(text, "[{%s},%" PRIu64 "]%s", shown->fields, shown->count,
                 shown->next != NULL ? "," : "");
    }
    text_add(text, "]");
}
