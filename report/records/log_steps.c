#include "report/records/log_steps.h"

#include <math.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/model/progress.h"
#include "reducers/values/step_tally.h"
#include "report/log/budget.h"
#include "report/log/log_file.h"
#include "report/log/record.h"
#include "report/records/describe.h"
#include "report/text/described.h"

enum {
    PEAK_DIGITS = 6,
    /* A job may name a new region in every step, and the slot is rewritten without end. */
    INTERIM_SERIES_LIMIT = 2048
};

static struct table ids_by_series;

/* Complete records that are waiting for the budget, from `written_count` on. */
static struct step_records unwritten;
static size_t written_count;

/* The newest steps, if the slot does not have them yet. */
static struct step_records newest;

bool log_steps_is_urgent(void)
{
    return step_tally_news() == STEP_NEWS_ERROR;
}

static void add_name(struct text *line, const char *field, const char *name)
{
    if (name != NULL) {
        record_add_string(line, field, name);
    }
}

static uint64_t hash_name(uint64_t hash, const char *name)
{
    return name != NULL ? hash_string(hash_mix(hash, 1), name) : hash_mix(hash, 0);
}

/* Logs the series at its first use. By name, since a module's first op holds a stand-in for it. */
static uintptr_t id_of(const struct series *series, bool is_interim)
{
    struct scope scope = {.module = series->module};
    const char *path = module_path_of(&scope);
    uint64_t key = hash_mix(hash_mix(0, series->phase), series->dtype);
    key = hash_name(hash_name(key, path), module_class_of(&scope));
    key = hash_name(hash_name(key, series->region), series->op);
    uintptr_t id = (uintptr_t)table_get(&ids_by_series, key);
    if (id != 0 || (is_interim && ids_by_series.count >= INTERIM_SERIES_LIMIT)) {
        return id;
    }
    id = ids_by_series.count + 1;
    table_put(&ids_by_series, key, (void *)id);
    struct text line = record_begin("series");
    record_add_number(&line, "id", (int64_t)id);
    record_add_string(&line, "dtype", float_format_of(series->dtype)->name);
    add_name(&line, "phase", phase_name(series->phase));
    add_name(&line, "module", path);
    add_name(&line, "class", module_class_of(&scope));
    add_name(&line, "region", series->region);
    add_name(&line, "op", series->op);
    record_end_in_batch(&line);
    return id;
}

static void add_peaks(struct text *lines, const struct peaks *peaks, bool is_interim)
{
    static const char *const ENDINGS[] = {
        [HEALTH_FINITE] = "]", [HEALTH_BAD] = ",\"bad\"]", [HEALTH_BORN] = ",\"born\"]"};
    for (const struct peak *peak = peaks->items; peak < peaks->items + peaks->count; peak++) {
        uintptr_t id = id_of(&peak->series, is_interim);
        if (id != 0) {
            text_add(lines, "%s[%zu,", lines->bytes[lines->length - 1] == '[' ? "" : ",", id);
            record_add_rounded(lines, peak->abs_max, PEAK_DIGITS);
            text_add(lines, "%s", ENDINGS[peak->health]);
        }
    }
}

/* Logs the place as a series at its first use. Frameworks start every backward pass at one line. */
static uintptr_t id_of_course(const struct site *site)
{
    uintptr_t id = (uintptr_t)table_get(&ids_by_series, site->digest);
    if (id == 0) {
        id = ids_by_series.count + 1;
        table_put(&ids_by_series, site->digest, (void *)id);
        struct text line = record_begin("series");
        record_add_number(&line, "id", (int64_t)id);
        add_name(&line, "line", line_of_site(site));
        record_add_hexadecimal(&line, "callers", site->digest);
        record_end_in_batch(&line);
    }
    return id;
}

static void add_readings(struct text *lines, enum gauge gauge, struct readings readings)
{
    double figures[] = {readings.low, readings.sum / readings.count, readings.high};
    if (!isfinite(figures[1])) {
        return; /* there are none, or they are too large to add up */
    }
    text_add(lines, ",\"%s\":", gauge_field(gauge));
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        text_add(lines, i == 0 ? "[" : ",");
        record_add_rounded(lines, figures[i], PEAK_DIGITS);
    }
    text_add(lines, "]");
}

static void add_courses(struct text *lines, const struct step_record *record)
{
    for (uint32_t i = 0; i < record->course_count; i++) {
        const struct course *course = &record->courses[i];
        text_add(lines, "%s{\"series\":%zu", i == 0 ? ",\"training\":[" : ",",
                 id_of_course(course->site));
        for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
            add_readings(lines, gauge, course->gauges[gauge]);
        }
        text_add(lines, i + 1 == record->course_count ? "}]" : "}");
    }
}

/* A span may take in the job's set-up, or numbers that start again. */
static struct step_marks numbered(struct step_marks marks)
{
    uint32_t first = step_number(marks.first == 0 && marks.last > 0 ? 1 : marks.first);
    uint32_t last = step_number(marks.last);
    first = first == 0 && marks.first > 1 ? last : first; /* its number is forgotten */
    return (struct step_marks){marks.count, (uint32_t)min_u64(first, last),
                               (uint32_t)max_u64(first, last)};
}

static void add_marks(struct text *lines, const char *field, struct step_marks marks)
{
    if (marks.count != 0) {
        text_add(lines, ",\"%s\":{\"steps\":%u,\"first\":%u,\"last\":%u}", field, marks.count,
                 marks.first, marks.last);
    }
}

/* The peaks come last, so that a reader who wants only the rest can cut them off. */
static void add_record(struct text *lines, const struct step_record *record, bool is_interim,
                       bool with_peaks)
{
    text_add(lines, "{\"type\":\"step\"");
    record_add_number(lines, "first", numbered(record->seen).first);
    record_add_number(lines, "last", numbered(record->seen).last);
    record_add_number(lines, "outputs", (int64_t)record->outputs);
    add_marks(lines, "bad", numbered(record->bad));
    add_marks(lines, "skipped", numbered(record->skipped));
    add_marks(lines, "spiked", numbered(record->spiked));
    add_courses(lines, record);
    text_add(lines, "%s,\"peaks\":[", is_interim ? ",\"interim\":true" : "");
    if (with_peaks) {
        add_peaks(lines, &record->others, is_interim);
        add_peaks(lines, &record->gradients, is_interim);
    }
    text_add(lines, "]}\n");
}

/* The first `bare_count` go without peaks. The series that the lines use are in the log by then. */
static struct text lines_of(struct step_records records, bool is_interim, size_t bare_count)
{
    struct text lines = text_in(heap_allocate(LOG_SLOT_SIZE + 1), LOG_SLOT_SIZE + 1);
    for (size_t i = 0; i < records.count; i++) {
        add_record(&lines, &records.items[i], is_interim, i >= bare_count);
    }
    record_flush();
    return lines;
}

/* A killed job shows its last steps from here. One place is rewritten, so the log does not grow. */
static void write_slot(struct step_records records)
{
    struct text lines = lines_of(records, true, 0);
    for (size_t bare_count = 1; lines.length > LOG_SLOT_SIZE; bare_count++) {
        heap_free(lines.bytes);
        lines = lines_of(records, true, bare_count);
    }
    memset(lines.bytes + lines.length - 1, ' ', LOG_SLOT_SIZE - lines.length);
    lines.bytes[LOG_SLOT_SIZE - 1] = '\n';
    log_fill_slot(lines.bytes);
    heap_free(lines.bytes);
}

static void take_news(bool is_final)
{
    struct step_records complete;
    heap_free(newest.items);
    step_tally_take(is_final, &complete, &newest);
    for (size_t i = 0; i < complete.count; i++) {
        unwritten.items = heap_make_room(unwritten.items, unwritten.count, &unwritten.capacity,
                                         sizeof(*unwritten.items));
        unwritten.items[unwritten.count++] = complete.items[i];
    }
    heap_free(complete.items);
}

/* No record, with the series that it names first, is much larger than the slot. */
static bool can_afford_record(void)
{
    return budget_left() >= LOG_SLOT_SIZE;
}

void log_steps(enum step_occasion occasion)
{
    bool writes_all = occasion != STEPS_IN_PASSING;
    if (occasion == STEPS_AT_END || step_tally_news() != STEP_NEWS_NONE) {
        take_news(occasion == STEPS_AT_END);
    }
    while (written_count < unwritten.count && (writes_all || can_afford_record())) {
        struct step_records one = {.items = &unwritten.items[written_count++], .count = 1};
        struct text line = lines_of(one, false, 0);
        log_append(line.bytes, line.length);
        heap_free(line.bytes);
    }
    if (written_count == unwritten.count) {
        heap_free(unwritten.items);
        unwritten = (struct step_records){0};
        written_count = 0;
    }
    if (newest.count > 0 && (writes_all || can_afford_record())) {
        write_slot(newest);
        newest.count = 0;
    }
}
