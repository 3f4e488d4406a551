#include "common/base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    DELETE = 0x7f,
    CONTINUATION_LOW = 0x80,
    CONTINUATION_HIGH = 0xbf,
    PAYLOAD_BITS = 6
};

/* The well-formed multi-byte sequences of UTF-8, by their first two bytes. */
static const struct {
    unsigned char first_low, first_high, second_low, second_high, length;
} UTF8_FORMS[] = {
    {0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3}, {0xe1, 0xec, 0x80, 0xbf, 3},
    {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3}, {0xf0, 0xf0, 0x90, 0xbf, 4},
    {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
};

/* Unicode's controls, its separators of lines, and its marks of direction (Bidi_Control). */
static const struct {
    uint32_t first, last;
} UNPRINTABLE[] = {{0x0000, 0x001f}, {0x007f, 0x009f}, {0x061c, 0x061c},
                   {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};

struct text text_in(char *bytes, size_t capacity)
{
    bytes[0] = '\0';
    return (struct text){.bytes = bytes, .capacity = capacity};
}

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    size_t room = text->capacity - text->length;
    int wanted = vsnprintf(text->bytes + text->length, room, format, arguments);
    if (wanted > 0) {
        text->length += min_u64((size_t)wanted, room - 1);
    }
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_string(struct text *text, const char *string)
{
    size_t length = strnlen(string, text->capacity - text->length - 1);
    memcpy(text->bytes + text->length, string, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add_character(struct text *text, uint32_t character)
{
    /* By the number of continuation bytes. */
    static const uint32_t LIMITS[] = {0x80, 0x800, 0x10000, UINT32_MAX};
    static const uint32_t LEADS[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = 0;
    while (following < (int)COUNT_OF(LIMITS) - 1 && character >= LIMITS[following]) {
        following++;
    }
    text_add(text, "%c", (int)(LEADS[following] | character >> (following * PAYLOAD_BITS)));
    while (following-- > 0) {
        uint32_t payload = character >> (following * PAYLOAD_BITS) & ((1U << PAYLOAD_BITS) - 1);
        text_add(text, "%c", (int)(CONTINUATION_LOW | payload));
    }
}

void text_end_line(struct text *text)
{
    if (text->length == text->capacity - 1) {
        text->length--;
    }
    text_add(text, "\n");
}

static bool is_control(unsigned char byte)
{
    return byte < ' ' || byte == DELETE;
}

uint32_t utf8_character(const unsigned char *bytes)
{
    int length = utf8_length(bytes);
    uint32_t character = length > 1 ? bytes[0] & DELETE >> length : bytes[0];
    for (int i = 1; i < length; i++) {
        character = character << PAYLOAD_BITS | (bytes[i] - CONTINUATION_LOW);
    }
    return character;
}

int printable_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    uint32_t character = utf8_character(bytes);
    for (size_t i = 0; i < COUNT_OF(UNPRINTABLE) && character >= UNPRINTABLE[i].first; i++) {
        if (character <= UNPRINTABLE[i].last) {
            return 0;
        }
    }
    return utf8_length(bytes);
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string != '\0') {
        int length = printable_length(string);
        if (length > 0) {
            text_add(text, "%.*s", length, string);
        } else {
            text_add_string(text, "?");
            length = utf8_length((const unsigned char *)string);
        }
        string += length > 0 ? length : 1;
    }
}

int utf8_length(const unsigned char *bytes)
{
    if (bytes[0] < CONTINUATION_LOW) {
        return 1;
    }
    for (size_t form = 0; form < COUNT_OF(UTF8_FORMS); form++) {
        if (bytes[0] < UTF8_FORMS[form].first_low || bytes[0] > UTF8_FORMS[form].first_high) {
            continue;
        }
        if (bytes[1] < UTF8_FORMS[form].second_low || bytes[1] > UTF8_FORMS[form].second_high) {
            return 0;
        }
        for (int i = 2; i < UTF8_FORMS[form].length; i++) {
            if (bytes[i] < CONTINUATION_LOW || bytes[i] > CONTINUATION_HIGH) {
                return 0;
            }
        }
        return UTF8_FORMS[form].length;
    }
    return 0;
}

void text_add_json(struct text *text, const char *string)
{
    if (string == NULL) {
        text_add(text, "null");
        return;
    }
    text_add(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next != '\0';) {
        int length = utf8_length(next);
        if (length == 0) {
            text_add(text, "\\ufffd");
            length = 1;
        } else if (*next == '"' || *next == '\\') {
            text_add(text, "\\%c", *next);
        } else if (is_control(*next)) {
            text_add(text, "\\u%04x", *next);
        } else {
            text_add(text, "%.*s", length, (const char *)next);
        }
        next += length;
    }
    text_add(text, "\"");
}
