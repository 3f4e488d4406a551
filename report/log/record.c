#include "report/log/record.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <string.h>

#include "common/base/heap.h"

enum {
    SPARE_ROOM = 4096,
    BATCH_SIZE = 256 << 10,
    LONGEST_ESCAPE = sizeof("\\u0000") - 1
};

/* The records that have ended and are not written yet. The one being built follows them. */
static struct text batch;

static void make_room(struct text *line, size_t size)
{
    size_t needed = line->length + size + SPARE_ROOM;
    if (needed > line->capacity) {
        line->capacity = 2 * needed;
        line->bytes = heap_grow(line->bytes, line->length, line->capacity);
    }
}

static bool needs_no_escapes(const char *string)
{
    while (*string >= ' ' && *string <= '~' && *string != '"' && *string != '\\') {
        string++;
    }
    return *string == '\0';
}

static void add_string(struct text *line, const char *value)
{
    make_room(line, value != NULL ? strlen(value) * LONGEST_ESCAPE : 0);
    if (value != NULL && needs_no_escapes(value)) {
        text_add(line, "\"%s\"", value); /* much quicker, which a trace needs */
    } else {
        text_add_json(line, value);
    }
}

struct text record_begin(const char *type)
{
    struct text line = batch;
    make_room(&line, 0);
    text_add(&line, "{\"type\":\"%s\"", type);
    return line;
}

void record_add_string(struct text *line, const char *field, const char *value)
{
    text_add(line, ",\"%s\":", field);
    add_string(line, value);
}

void record_add_number(struct text *line, const char *field, int64_t value)
{
    make_room(line, 0);
    text_add(line, ",\"%s\":%" PRId64, field, value);
}

/* The job's locale may have a decimal comma. */
void text_add_rounded(struct text *line, double value, int digits)
{
    static locale_t plain;
    if (plain == NULL) {
        plain = newlocale(LC_ALL_MASK, "C", NULL);
    }
    locale_t previous = uselocale(plain);
    text_add(line, "%.*g", digits, value);
    uselocale(previous);
}

void record_add_rounded(struct text *line, double value, int digits)
{
    make_room(line, 0);
    text_add_rounded(line, value, digits);
}

void record_add_real(struct text *line, const char *field, double value)
{
    text_add(line, ",\"%s\":", field);
    record_add_rounded(line, value, DBL_DECIMAL_DIG);
}

void record_add_item(struct text *line, const char *field, const char *value)
{
    if (line->bytes[line->length - 1] != '[') {
        text_add(line, ",");
    }
    if (field != NULL) {
        text_add(line, "{\"%s\":", field);
    }
    add_string(line, value);
}

void record_add_hexadecimal(struct text *line, const char *field, uint64_t value)
{
    text_add(line, ",\"%s\":\"%016" PRIx64 "\"", field, value);
}

void record_add_round(struct text *line, const char *field, struct round_name round)
{
    if (round.communicator != 0) {
        text_add(line, ",\"%s\":[%u,%d,%" PRIu64 "]", field, round.communicator, round.peer,
                 round.sequence);
    }
}

void record_add_shown_stack(struct text *line, const struct site *site)
{
    size_t shown = 0;
    text_add(line, ",\"stack\":[");
    for (size_t i = 0; i < site->depth && shown < SITE_SHOWN_FRAMES; i++) {
        bool is_last_chance = shown == 0 && i == site->depth - 1;
        if (is_last_chance || !frame_is_plumbing(site->frames[i].text)) {
            record_add_item(line, NULL, site->frames[i].text);
            shown++;
        }
    }
    text_add(line, "]");
}

void record_begin_row(struct text *line)
{
    make_room(line, 0);
    text_add(line, line->bytes[line->length - 1] == '[' ? "[" : ",[");
}

void record_flush(void)
{
    if (batch.length > 0) {
        log_append(batch.bytes, batch.length);
        batch.length = 0;
    }
}

void record_end_in_batch(struct text *line)
{
    text_add(line, "}\n");
    batch = *line;
    if (batch.length >= BATCH_SIZE) {
        record_flush();
    }
}

void record_end(struct text *line)
{
    record_end_in_batch(line);
    record_flush();
}

bool record_end_as(struct text *line, enum log_class class)
{
    text_add(line, "}\n");
    size_t start = batch.length;
    batch = *line;
    batch.length = start;
    record_flush();
    return log_append_as(line->bytes + start, line->length - start, class);
}
