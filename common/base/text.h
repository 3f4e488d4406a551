/* Builds a string in a fixed buffer. What does not fit is cut; nothing is allocated. */
#ifndef GUARD_TEXT_H
#define GUARD_TEXT_H

#include <stdarg.h>

#include "common/base/support.h"

struct text {
    char *bytes;
    size_t capacity;
    size_t length;
};

#define TEXT_IN(array) text_in(array, sizeof(array))

/* With a buffer that lasts to the end of the block. It is cleared, so it is not for every op. */
#define TEXT_OF_SIZE(size) text_in((char[size]){0}, size)

struct text text_in(char *bytes, size_t capacity);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(struct text *text, const char *format, va_list arguments);

/* As text_add with "%s", but quick enough for every call of a job. */
void text_add_string(struct text *text, const char *string);

/* Adds a Unicode character as UTF-8. */
void text_add_character(struct text *text, uint32_t character);

/* Ends the line even when the buffer is full. */
void text_end_line(struct text *text);

/* Adds a string from outside, with "?" for all that could drive a terminal or reorder its text. */
void text_add_printable(struct text *text, const char *string);

/* The length of the character that starts here, or 0 if it is one of those, or not UTF-8. */
int printable_length(const char *string);

/* The length of the character that starts here, or 0 if the bytes are not one. */
int utf8_length(const unsigned char *bytes);
uint32_t utf8_character(const unsigned char *bytes);

/* Adds a quoted JSON string, or null. Bytes that are not UTF-8 become U+FFFD. */
void text_add_json(struct text *text, const char *string);

#endif
