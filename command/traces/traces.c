#include "command/traces/traces.h"

#include <stdlib.h>

#include "command/logs/log_source.h"
#include "command/logs/records.h"
#include "common/base/heap.h"
#include "common/base/message.h"

static FILE *stream_of(struct log_source source)
{
    return source.file >= 0 ? fdopen(source.file, "r") : NULL;
}

FILE *trace_open(const struct trace *trace)
{
    return stream_of(log_source_open(trace->path));
}

/* A string's own quotes are escaped, so what looks like a key is one. */
static bool peek_number(const char *line, const char *key, uint64_t *number)
{
    const char *found = strstr(line, key);
    if (found != NULL) {
        *number = strtoull(found + strlen(key), NULL, DECIMAL);
    }
    return found != NULL;
}

/* Ops as the guard writes them are not parsed, so that one step of a long trace opens quickly. */
static void take_line(struct trace *trace, const char *line, off_t offset)
{
    uint64_t index = 0;
    uint64_t step = 0;
    if (line_has_type(line, "op") && peek_number(line, ",\"index\":", &index) &&
        peek_number(line, ",\"step\":", &step)) {
        APPEND(trace->ops, (struct op_place){index, offset, (uint32_t)step});
        return;
    }
    json_t *record = json_loads(line, 0, NULL);
    const char *type = string_field(record, "type");
    if (strcmp(type, "op") == 0) {
        APPEND(trace->ops, (struct op_place){(uint64_t)number_field(record, "index"), offset,
                                             (uint32_t)number_field(record, "step")});
    } else if (strcmp(type, "lost_ops") == 0) {
        json_array_append(trace->losses, record);
    }
    json_decref(record);
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE(((const struct op_place *)left)->index, ((const struct op_place *)right)->index);
}

static bool find_ops(struct trace *trace)
{
    struct log_source source = log_source_open(trace->path);
    FILE *log = stream_of(source);
    if (log == NULL) {
        return false;
    }
    /* A longer line comes in parts, and is left out. Listing the processes has said so. */
    static char line[LONGEST_LINE + sizeof("\n")];
    bool starts_line = true;
    fseeko(log, source.start, SEEK_SET); /* from here on, ftello needs no system call */
    for (off_t offset = source.start; offset < source.end && fgets(line, sizeof(line), log) != NULL;
         offset = ftello(log)) {
        bool ends_line = line[ftello(log) - offset - 1] == '\n' && ftello(log) <= source.end;
        if (starts_line && ends_line) {
            take_line(trace, line, offset);
        }
        starts_line = ends_line;
    }
    fclose(log);
    SORT(trace->ops, compare_places);
    return true;
}

static void trace_free(struct trace *trace)
{
    json_decref(trace->process);
    json_decref(trace->losses);
    heap_free(trace->ops.items);
    heap_free(trace->path);
}

struct traces traces_read(const char *folder, const char *run)
{
    struct merged merged;
    list_processes(folder, run, &merged);
    size_t process_count = json_array_size(merged.processes);
    struct traces traces = {
        .items = heap_allocate(process_count * sizeof(*traces.items)),
        .is_incomplete = merged.is_incomplete,
    };
    for (size_t i = 0; i < process_count; i++) {
        json_t *process = json_array_get(merged.processes, i);
        struct trace trace = {
            .process = json_incref(process),
            .path = heap_copy_string(merged.paths[i]),
            .run = string_field(process, "run"),
            .rank = (int)number_field(process, "rank"),
            .losses = json_array(),
        };
        traces.is_incomplete = !find_ops(&trace) || traces.is_incomplete;
        if (trace.ops.count > 0 &&
            number_field(json_object_get(process, "coverage"), "dropped_records") > 0) {
            message("%s reached GUARD_LOG_LIMIT, so its trace is cut short",
                    string_field(process, "log"));
            traces.is_incomplete = true;
        }
        if (trace.ops.count > 0) {
            traces.items[traces.count++] = trace;
        } else {
            trace_free(&trace);
        }
    }
    merged_free(&merged);
    if (traces.count == 0 && !traces.is_incomplete) {
        message("%s holds no trace%s%s; 'guard run --trace STEPS' makes one", folder,
                run != NULL ? " of the run " : "", run != NULL ? run : "");
    }
    return traces;
}

void traces_free(struct traces *traces)
{
    for (size_t i = 0; i < traces->count; i++) {
        trace_free(&traces->items[i]);
    }
    heap_free(traces->items);
    log_source_forget();
}

int64_t trace_step_from(const struct trace *trace, int64_t lowest)
{
    int64_t found = -1;
    for (size_t i = 0; i < trace->ops.count; i++) {
        int64_t step = trace->ops.items[i].step;
        if (step >= lowest && (found < 0 || step < found)) {
            found = step;
        }
    }
    return found;
}

bool trace_has_lost(const struct trace *trace, uint32_t step)
{
    for (size_t i = 0; i < json_array_size(trace->losses); i++) {
        const json_t *loss = json_array_get(trace->losses, i);
        if (number_field(loss, "first_step") <= step && step <= number_field(loss, "last_step")) {
            return true;
        }
    }
    return false;
}

json_t *trace_read_op(const struct trace *trace, FILE *log, const struct op_place *place)
{
    char *line = NULL;
    size_t capacity = 0;
    json_t *record = NULL;
    if (fseeko(log, place->offset, SEEK_SET) == 0 && getline(&line, &capacity, log) > 0) {
        record = json_loads(line, 0, NULL);
    }
    free(line);
    if (record == NULL) {
        message("%s: the op at byte %lld is damaged and was left out",
                string_field(trace->process, "log"), (long long)place->offset);
    }
    json_object_del(record, "type");
    return record;
}
