#include "command/html/markup.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"

enum {
    LONGEST_TEXT = 2000, /* in bytes, of a name or a line */
    SPECIFIER_SIZE = 16,
    THOUSAND = 1000,
    MILLION = THOUSAND * THOUSAND
};

/* Controls, and characters that are invisible or change the direction of the text around them. */
static const struct {
    uint32_t first, last;
} UNSHOWN[] = {
    {0x0000, 0x001f}, {0x007f, 0x009f}, {0x00ad, 0x00ad},   {0x061c, 0x061c},
    {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},   {0xfeff, 0xfeff},
    {0xfff9, 0xfffb}, {0xfffe, 0xffff}, {0xe0000, 0xe007f},
};

static bool is_unshown(uint32_t character)
{
    for (size_t i = 0; i < COUNT_OF(UNSHOWN); i++) {
        if (UNSHOWN[i].first <= character && character <= UNSHOWN[i].last) {
            return true;
        }
    }
    return false;
}

/* Returns the number of bytes that it took. */
static size_t put_character(FILE *out, const char *next)
{
    int length = utf8_length((const unsigned char *)next);
    if (length == 0) {
        fputs("\ufffd", out);
        return 1;
    }
    uint32_t character = utf8_character((const unsigned char *)next);
    if (is_unshown(character)) {
        fprintf(out, "\\u%04x", character);
    } else if (strchr("&<>\"'", *next) != NULL) {
        fprintf(out, "&#%u;", character);
    } else {
        fwrite(next, 1, (size_t)length, out);
    }
    return (size_t)length;
}

static void put_text(FILE *out, const char *text, size_t length)
{
    size_t place = 0;
    while (place < min_u64(length, LONGEST_TEXT)) {
        place += put_character(out, text + place);
    }
    fputs(place < length ? "…" : "", out);
}

void put_lines(FILE *out, const char *lines)
{
    while (*lines != '\0') {
        size_t length = strcspn(lines, "\n");
        put_text(out, lines, length);
        fputc('\n', out);
        lines += length + (lines[length] == '\n');
    }
}

static void put_grouped(FILE *out, uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= THOUSAND) {
        unit *= THOUSAND;
    }
    fprintf(out, "%" PRIu64, number / unit);
    while ((unit /= THOUSAND) > 0) {
        fprintf(out, ",%03" PRIu64, number / unit % THOUSAND);
    }
}

static void put_argument(FILE *out, const char *specifier, va_list *arguments)
{
    char conversion = specifier[strlen(specifier) - 1];
    if (conversion == '%') {
        fputc('%', out);
    } else if (conversion == 's') {
        const char *name = va_arg(*arguments, const char *);
        put_text(out, name, strlen(name));
    } else if (conversion != 'u') {
        fprintf(out, specifier, va_arg(*arguments, double));
    } else {
        uint64_t number = strpbrk(specifier, "lz") != NULL ? va_arg(*arguments, uint64_t)
                                                           : (uint64_t)va_arg(*arguments, unsigned);
        if (strchr(specifier, '\'') != NULL) {
            put_grouped(out, number);
        } else {
            fprintf(out, "%" PRIu64, number);
        }
    }
}

void put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *start; (start = strchr(format, '%')) != NULL;) {
        fwrite(format, 1, (size_t)(start - format), out);
        format = strpbrk(start + 1, "%sufg") + 1;
        char specifier[SPECIFIER_SIZE];
        snprintf(specifier, sizeof(specifier), "%.*s", (int)(format - start), start);
        put_argument(out, specifier, &arguments);
    }
    fputs(format, out);
    va_end(arguments);
}

void put_count(FILE *out, uint64_t count, const char *one, const char *many)
{
    put(out, "%'" PRIu64 " %s", count, count == 1 ? one : many);
}

void put_range(FILE *out, const char *noun, uint64_t first, uint64_t last)
{
    if (first == last) {
        put(out, "%s %'" PRIu64, noun, first);
    } else {
        put(out, "%ss %'" PRIu64 "–%'" PRIu64, noun, first, last);
    }
}

void put_magnitude(FILE *out, double magnitude)
{
    if (magnitude >= THOUSAND - 1 && magnitude < MILLION) {
        put(out, "%'" PRIu64, (uint64_t)magnitude);
    } else {
        put(out, "%.3g", magnitude);
    }
}
