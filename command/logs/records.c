#include "command/logs/records.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/logs/json_memory.h"
#include "command/logs/log_source.h"
#include "command/logs/plain_json.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/system/system.h"
#include "report/log.h"

enum {
    FIRST_BUFFER_SIZE = 64 << 10,
    THREAD_LIMIT = 16,
    LOGS_WORTH_PROGRESS = 256,
    PROGRESS_MILLISECONDS = 100
};

struct lines {
    struct log_source source; /* what is left of it */
    char *bytes;
    size_t capacity;
    size_t start; /* of what has not been handed out */
    size_t end;
    int error;
};

struct line {
    char *bytes;
    size_t length;
    bool is_cut; /* it has no end, as a running or killed process leaves its last one */
    bool is_too_long;
};

/* False at the end of the file. */
static bool read_more(struct lines *lines)
{
    lines->end -= lines->start;
    memmove(lines->bytes, lines->bytes + lines->start, lines->end);
    lines->start = 0;
    if (lines->end + 1 == lines->capacity) {
        lines->capacity *= 2;
        lines->bytes = heap_grow(lines->bytes, lines->end, lines->capacity);
    }
    struct log_source *source = &lines->source;
    size_t wanted = min_u64(lines->capacity - lines->end - 1, source->end - source->start);
    ssize_t length = pread(source->file, lines->bytes + lines->end, wanted, source->start);
    lines->error = length < 0 ? errno : 0;
    lines->end += length > 0 ? (size_t)length : 0;
    source->start += length > 0 ? length : 0;
    return length > 0;
}

static bool next_line(struct lines *lines, struct line *line)
{
    *line = (struct line){0};
    char *end = NULL;
    while ((end = memchr(lines->bytes + lines->start, '\n', lines->end - lines->start)) == NULL) {
        if (lines->end - lines->start > LONGEST_LINE) {
            line->is_too_long = true;
            lines->start = lines->end;
        }
        if (!read_more(lines)) {
            line->is_cut = true;
            end = lines->bytes + lines->end;
            break;
        }
    }
    *end = '\0';
    line->bytes = lines->bytes + lines->start;
    line->length = (size_t)(end - line->bytes);
    line->is_too_long = line->is_too_long || line->length > LONGEST_LINE;
    lines->start += line->length + !line->is_cut;
    return !line->is_cut || line->length > 0 || line->is_too_long;
}

bool line_has_type(const char *line, const char *type)
{
    static const char START[] = "{\"type\":\"";
    size_t start = strlen(START);
    size_t length = strlen(type);
    return strncmp(line, START, start) == 0 && strncmp(line + start, type, length) == 0 &&
           line[start + length] == '"';
}

/* Only a trace or a page needs the bulky ones, which can be nearly all of a log. */
static bool is_skipped(const char *line, const char *only_type)
{
    if (only_type != NULL) {
        return !line_has_type(line, only_type);
    }
    return line_has_type(line, "op") || line_has_type(line, "step") ||
           line_has_type(line, "series");
}

static bool is_log_of_ours(const char *path, const json_t *record)
{
    json_int_t format = number_field(record, "format");
    if (!field_is(record, "type", "process") || format < 1) {
        message("%s is not a log of libguard", path);
        return false;
    }
    if (format > LOG_FORMAT) {
        message("%s has format %lld, and this guard reads up to %d; use a newer one", path,
                (long long)format, LOG_FORMAT);
    }
    return format <= LOG_FORMAT;
}

static void complain_of_line(const char *path, size_t number, const struct line *line,
                             const json_error_t *error)
{
    if (line->is_too_long) {
        message("%s:%zu is longer than %d MiB and was left out", path, number,
                LONGEST_LINE / MEBIBYTE);
    } else if (json_error_code(error) == json_error_stack_overflow) {
        message("%s:%zu is nested more than %d deep and was left out", path, number,
                JSON_PARSER_MAX_DEPTH);
    } else {
        message("%s:%zu is damaged and was left out", path, number);
    }
}

static bool is_harmless(const struct line *line)
{
    return !line->is_too_long && (line->is_cut || strspn(line->bytes, " \t\r") == line->length);
}

static void cut_short(struct line *line, const char *unwanted_end)
{
    char *end = unwanted_end != NULL ? strstr(line->bytes, unwanted_end) : NULL;
    if (end != NULL) {
        *end = '}';
        line->length = (size_t)(end + 1 - line->bytes);
    }
}

static bool take_cut_mark(struct line *line)
{
    if (!line->is_cut || line->length == 0 || line->bytes[line->length - 1] != LOG_CUT_MARK) {
        return false;
    }
    line->bytes[--line->length] = '\0';
    return true;
}

static json_t *parse(const struct line *line, json_error_t *error)
{
    if (line->is_too_long) {
        return NULL;
    }
    json_t *record = plain_json_parse(line->bytes, line->length);
    return record != NULL ? record : json_loadb(line->bytes, line->length, 0, error);
}

static bool read_lines(const char *path, struct lines *lines, struct record_reader reader)
{
    bool has_begun = false;
    bool is_wanted = true;
    bool is_sound = true;
    struct line line;
    for (size_t number = 1; is_wanted && next_line(lines, &line); number++) {
        if (take_cut_mark(&line) && reader.is_cut != NULL) {
            *reader.is_cut = true;
        }
        if (has_begun && !line.is_too_long && is_skipped(line.bytes, reader.only_type)) {
            continue;
        }
        cut_short(&line, has_begun ? reader.unwanted_end : NULL);
        json_error_t error = {0};
        json_t *record = parse(&line, &error);
        if (!json_is_object(record) && (reader.only_type != NULL || is_harmless(&line))) {
            json_decref(record);
            continue;
        }
        if (!has_begun) {
            has_begun = true;
            is_sound = is_log_of_ours(path, record);
            is_wanted = is_sound && (reader.begin == NULL || reader.begin(reader.context, record));
        } else if (field_is(record, "type", "process")) {
            message("%s:%zu begins another log, which was left out; give it a file of its own",
                    path, number);
            is_wanted = is_sound = false;
        } else if (json_is_object(record)) {
            reader.visit(reader.context, record);
        } else {
            complain_of_line(path, number, &line, &error);
            is_sound = false;
        }
        json_decref(record);
    }
    return is_sound;
}

bool read_records(const char *path, struct record_reader reader)
{
    struct lines lines = {.source = log_source_open(path), .capacity = FIRST_BUFFER_SIZE};
    if (lines.source.file < 0) {
        return false;
    }
    lines.bytes = heap_allocate(lines.capacity);
    bool is_sound = read_lines(path, &lines, reader);
    heap_free(lines.bytes);
    close(lines.source.file);
    if (lines.error != 0) {
        message("cannot read %s: %s", path, strerror(lines.error));
    }
    return is_sound && lines.error == 0;
}

struct work {
    size_t count;
    void (*read)(void *context, size_t index);
    void *context;
    atomic_size_t next;
};

static void take_turns(struct work *work, bool shows_progress)
{
    int64_t next_showing = 0;
    for (size_t index; (index = atomic_fetch_add(&work->next, 1)) < work->count;) {
        if (shows_progress && milliseconds_on(CLOCK_MONOTONIC) >= next_showing) {
            next_showing = milliseconds_on(CLOCK_MONOTONIC) + PROGRESS_MILLISECONDS;
            fprintf(stderr, "guard: read %zu of %zu logs\r", index, work->count);
        }
        work->read(work->context, index);
    }
    log_source_forget();
    json_memory_release();
}

static void *help(void *work)
{
    take_turns(work, false);
    return NULL;
}

void for_each_log(size_t count, void (*read)(void *context, size_t index), void *context)
{
    struct work work = {.count = count, .read = read, .context = context};
    cpu_set_t cores;
    size_t wanted = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pthread_t threads[THREAD_LIMIT];
    size_t started = 0;
    while (started + 1 < min_u64(min_u64(wanted, count), THREAD_LIMIT) &&
           pthread_create(&threads[started], NULL, help, &work) == 0) {
        started++;
    }
    bool shows_progress = count >= LOGS_WORTH_PROGRESS && isatty(STDERR_FILENO);
    take_turns(&work, shows_progress);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    if (shows_progress) {
        fputs("\033[K", stderr);
    }
}
