#include "command/merge/read_process.h"

#include <limits.h>

#include "command/logs/log_source.h"
#include "command/logs/records.h"
#include "command/merge/read_collectives.h"
#include "command/merge/read_weights.h"
#include "command/ranks/liveness.h"
#include "common/base/heap.h"
#include "report/log.h"
#include "report/process.h"

enum {
    NUMBER_SIZE = 24
};

struct reading {
    const char *path;
    const char *run;
    struct process *process;
    struct table findings_by_id;
    struct table calls_by_id;
};

/* The file, whatever part of it the log is. Its name need not be UTF-8, which JSON must be. */
static json_t *string_of_path(const char *path)
{
    struct text text = TEXT_OF_SIZE(PATH_MAX);
    while (*path != '\0') {
        int length = utf8_length((const unsigned char *)path);
        text_add(&text, "%.*s", length > 0 ? length : 1, length > 0 ? path : "?");
        path += length > 0 ? length : 1;
    }
    return json_stringn(text.bytes, log_path_length(text.bytes));
}

static bool begin(void *context, json_t *record)
{
    struct reading *reading = context;
    if (reading->run != NULL && !field_is(record, "run", reading->run)) {
        return false;
    }
    reading->process->record = json_incref(record);
    json_object_del(record, "type");
    json_object_set_new(record, "log", string_of_path(reading->path));
    json_object_set_new(record, "finished", json_false());
    json_object_set_new(record, "gave_up", json_null());
    json_object_set_new(record, "coverage", json_object());
    json_object_set_new(record, "gpus", json_array());
    json_object_set_new(record, "suppressions", json_array());
    json_object_set_new(record, "exit_status", json_null());
    json_object_set_new(record, "last_seen", json_null());
    /* Now, or a process that finishes while its log is read would seem to have been killed. */
    look_for_process(reading->process);
    return true;
}

static void move_field(json_t *from, const char *field, json_t *to, const char *new_field)
{
    json_object_set(to, new_field, json_object_get(from, field));
    json_object_del(from, field);
}

static void read_finding(struct reading *reading, json_t *record)
{
    json_array_append(reading->process->findings, record);
    table_put(&reading->findings_by_id, (uint64_t)number_field(record, "id"), record);
    json_object_del(record, "id");
}

static void read_count(struct reading *reading, json_t *record)
{
    json_t *finding = table_get(&reading->findings_by_id, (uint64_t)number_field(record, "id"));
    json_object_set(finding, "count", json_object_get(record, "count"));
}

static void read_rank(struct reading *reading, json_t *record)
{
    static const char *const FIELDS[] = {"rank",    "rank_source", "world_size",  "local_rank",
                                         "attempt", "requeues",    "master_port", "launch_id"};
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        move_field(record, FIELDS[i], reading->process->record, FIELDS[i]);
    }
}

static void read_gpu(struct reading *reading, json_t *record)
{
    json_array_append(json_object_get(reading->process->record, "gpus"), record);
}

static void read_suppression(struct reading *reading, json_t *record)
{
    json_array_append(json_object_get(reading->process->record, "suppressions"), record);
}

static void read_control(struct reading *reading, json_t *record)
{
    json_t *process = reading->process->record;
    if (!json_is_array(json_object_get(process, "controls"))) {
        json_object_set_new(process, "controls", json_array());
    }
    json_array_append(json_object_get(process, "controls"), record);
}

static void read_coverage(struct reading *reading, json_t *record)
{
    move_field(record, "final", reading->process->record, "finished");
    move_field(record, "gave_up", reading->process->record, "gave_up");
    move_field(record, "unknown_op_names", reading->process->record, "unknown_op_names");
    json_object_set(reading->process->record, "coverage", record);
}

static void read_pulse(struct reading *reading, json_t *record)
{
    json_object_set(reading->process->record, "last_seen", record);
}

static void read_ending(struct reading *reading, json_t *record)
{
    struct process *process = reading->process;
    const char *how = string_field(record, "how");
    process->was_stopped_by_guard = strcmp(how, ENDING_BY_GUARD) == 0;
    if (strcmp(how, ENDING_BY_QUICK_EXIT) == 0) {
        process->state = STATE_EXITED;
    } else if (strcmp(how, ENDING_BY_INTERRUPT) == 0) {
        process->state = STATE_INTERRUPTED;
    } else if (strcmp(how, ENDING_BY_SIGNAL) == 0) {
        process->state = STATE_INTERRUPTED;
        process->fatal_signal = (uint8_t)number_field(record, "status") % STATUS_OF_SIGNALS;
    }
    move_field(record, "status", process->record, "exit_status");
}

static void read_exec(struct reading *reading, json_t *record)
{
    reading->process->has_called_exec = !flag_field(record, "failed");
}

static void read_bad_sends(struct reading *reading, json_t *record)
{
    char number[NUMBER_SIZE];
    snprintf(number, sizeof(number), "%lld", (long long)number_field(record, "number"));
    json_object_set(reading->process->bad_sends, number, record);
}

static void read_weights(struct reading *reading, json_t *record)
{
    read_weights_record(reading->process, record);
}

/* Types that a later release may add are passed over. */
static void visit(void *context, json_t *record)
{
    static const struct {
        const char *type;
        void (*read)(struct reading *reading, json_t *record);
    } READERS[] = {
        {"pulse", read_pulse},   {"finding", read_finding},         {"count", read_count},
        {"rank", read_rank},     {"suppression", read_suppression}, {"coverage", read_coverage},
        {"ending", read_ending}, {"bad_sends", read_bad_sends},     {"gpu", read_gpu},
        {"exec", read_exec},     {"weights", read_weights},         {"control", read_control},
    };
    struct reading *reading = context;
    const char *type = string_field(record, "type");
    if (read_round_record(reading->process, &reading->calls_by_id, type, record)) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(READERS); i++) {
        if (strcmp(type, READERS[i].type) == 0) {
            json_object_del(record, "type");
            READERS[i].read(reading, record);
            return;
        }
    }
}

static void finish(struct process *process)
{
    const json_t *record = process->record;
    json_int_t rank = number_field(record, "rank");
    uint64_t seconds = (uint64_t)number_field(record, "started");
    uint64_t microseconds = (uint64_t)number_field(record, "started_us");
    process->rank = rank >= 0 && rank <= INT_MAX ? (int)rank : 0;
    process->started =
        (int64_t)((microseconds != 0 ? microseconds : seconds * MICROSECONDS_PER_SECOND) &
                  INT64_MAX);
    if (flag_field(record, "finished")) {
        process->state = STATE_FINISHED;
    } else if (process->has_called_exec) {
        process->state = STATE_EXITED;
    }
    process->is_suspended = process->is_suspended && process->state == STATE_RUNNING;
    json_object_set_new(process->record, "exec", json_boolean(process->has_called_exec));
    json_object_set_new(process->record, "suspended", json_boolean(process->is_suspended));
    finish_rounds(process);
}

struct process *read_process(const char *path, const char *run)
{
    struct process *process = HEAP_NEW(struct process);
    process->path = heap_copy_string(path);
    process->findings = json_array();
    process->bad_sends = json_object();
    struct reading reading = {.path = path, .run = run, .process = process};
    bool is_cut = false;
    struct record_reader reader = {
        .begin = begin, .visit = visit, .context = &reading, .is_cut = &is_cut};
    process->is_sound = read_records(path, reader);
    heap_free(reading.findings_by_id.slots);
    heap_free(reading.calls_by_id.slots);
    if (process->record != NULL) {
        finish(process);
        if (is_cut && lacks_ending(process->record)) {
            json_object_set_new(process->record, "cut_short", json_true());
        }
    }
    return process;
}
