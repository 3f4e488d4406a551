/* SIM_CALL_LOG and SIM_TOUCH_LOG. A line is one write, so ranks can share a file. */
#include "sim/driver/driver.h"
#include "sim/driver/plant.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_RANGE_CAPACITY = 1024,
    NANOSECONDS_PER_SECOND = 1000000000,
};

struct line {
    FILE *file;
    char *text;
    size_t length;
};

struct range {
    uint64_t start;
    uint64_t end;
};

struct ranges {
    struct range *items;
    size_t count;
    size_t capacity;
};

struct touches {
    struct ranges reads;
    struct ranges writes;
    struct timespec first_touch;
    CUdeviceptr workspace; /* once they are handed on */
};

static struct touches touched;
static struct list handed_on;

static bool begin_line(struct line *line, int descriptor)
{
    line->file = descriptor >= 0 ? open_memstream(&line->text, &line->length) : NULL;
    return line->file != NULL;
}

static void end_line(struct line *line, int descriptor)
{
    fputc('\n', line->file);
    fclose(line->file);
    if (write(descriptor, line->text, line->length) != (ssize_t)line->length) {
        sim_say("a line of a log was lost");
    }
    free(line->text);
}

void log_call(const char *format, ...)
{
    struct line line;
    if (!begin_line(&line, settings()->call_log)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    fprintf(line.file, "%d %s ", getpid(), current_call);
    vfprintf(line.file, format, arguments);
    va_end(arguments);
    end_line(&line, settings()->call_log);
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void coalesce(struct ranges *ranges)
{
    if (ranges->count == 0) {
        return;
    }
    qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_starts);
    struct range *last = ranges->items;
    for (size_t i = 1; i < ranges->count; i++) {
        struct range next = ranges->items[i];
        if (next.start > last->end) {
            *++last = next;
        } else if (next.end > last->end) {
            last->end = next.end;
        }
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

static void make_room(struct ranges *ranges)
{
    coalesce(ranges);
    if (2 * ranges->count < ranges->capacity) {
        return;
    }
    ranges->capacity = 2 * ranges->capacity + FIRST_RANGE_CAPACITY;
    struct range *items = sim_allocate(ranges->capacity * sizeof *items);
    if (ranges->count > 0) {
        memcpy(items, ranges->items, ranges->count * sizeof *items);
    }
    free(ranges->items);
    ranges->items = items;
}

void log_touch(CUdeviceptr address, size_t size, bool is_write)
{
    struct ranges *ranges = is_write ? &touched.writes : &touched.reads;
    if ((settings()->touch_log < 0 && !plant_is_due()) || size == 0) {
        return;
    }
    if (touched.reads.count == 0 && touched.writes.count == 0) {
        clock_gettime(CLOCK_REALTIME, &touched.first_touch);
    }
    if (ranges->count > 0 && ranges->items[ranges->count - 1].end == address) {
        ranges->items[ranges->count - 1].end += size;
        return;
    }
    if (ranges->count == ranges->capacity) {
        make_room(ranges);
    }
    ranges->items[ranges->count++] = (struct range){address, address + size};
}

static uint64_t length_of(const struct range *range)
{
    return range->end - range->start;
}

static int compare_lengths(const void *left, const void *right)
{
    uint64_t a = length_of(left);
    uint64_t b = length_of(right);
    return a != b ? (a > b) - (a < b) : compare_starts(left, right);
}

CUdeviceptr find_written(uint64_t offset, size_t size, uint64_t *range_length)
{
    if (touched.writes.count == 0) {
        return 0;
    }
    coalesce(&touched.writes);
    qsort(touched.writes.items, touched.writes.count, sizeof *touched.writes.items,
          compare_lengths);
    for (size_t i = 0; i < touched.writes.count; i++) {
        *range_length = length_of(&touched.writes.items[i]);
        if (offset < *range_length) {
            return size <= *range_length - offset ? touched.writes.items[i].start + offset : 0;
        }
        offset -= *range_length;
    }
    return 0;
}

static void print_ranges(FILE *file, const char *key, struct ranges *ranges)
{
    coalesce(ranges);
    fprintf(file, ", \"%s\": [", key);
    for (size_t i = 0; i < ranges->count; i++) {
        struct range range = ranges->items[i];
        fprintf(file, "%s[%" PRIu64 ", %" PRIu64 "]", i > 0 ? ", " : "", range.start,
                range.end - range.start);
    }
    fputc(']', file);
}

void log_touches_of(const char *name, uint64_t stream_id)
{
    struct line line;
    if (name != NULL && begin_line(&line, settings()->touch_log)) {
        fprintf(line.file, "{\"pid\": %d, \"stream\": %" PRIu64 ", \"kernel\": \"%s\"", getpid(),
                stream_id, name);
        fprintf(line.file, ", \"time\": %" PRId64,
                (int64_t)touched.first_touch.tv_sec * NANOSECONDS_PER_SECOND +
                    touched.first_touch.tv_nsec);
        print_ranges(line.file, "reads", &touched.reads);
        print_ranges(line.file, "writes", &touched.writes);
        fputc('}', line.file);
        end_line(&line, settings()->touch_log);
    }
    touched.reads.count = 0;
    touched.writes.count = 0;
}

struct touches *log_set_touches_aside(void)
{
    struct touches *touches = sim_duplicate(&touched, sizeof touched);
    touched = (struct touches){0};
    return touches;
}

void log_take_touches_back(struct touches *touches)
{
    free(touched.reads.items);
    free(touched.writes.items);
    touched = *touches;
    free(touches);
}

void log_hand_touches_on(CUdeviceptr workspace)
{
    if (touched.reads.count > 0 || touched.writes.count > 0) {
        touched.workspace = workspace;
        list_append(&handed_on, log_set_touches_aside());
    }
}

void log_inherit_touches(CUdeviceptr workspace)
{
    for (size_t i = 0; i < handed_on.count; i++) {
        struct touches *touches = handed_on.items[i];
        if (touches->workspace == workspace) {
            list_remove(&handed_on, touches);
            log_take_touches_back(touches);
            return;
        }
    }
}
