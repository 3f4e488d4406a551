#include "command/logs/plain_json.h"

#include <string.h>

#include "common/base/support.h"

enum {
    MOST_DIGITS = 18, /* that always fit */
    DEEPEST = 8
};

struct cursor {
    const char *at;
    const char *end;
};

static bool take(struct cursor *cursor, char wanted)
{
    bool is_there = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += is_there;
    return is_there;
}

static bool take_word(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    bool is_there =
        (size_t)(cursor->end - cursor->at) >= length && memcmp(cursor->at, word, length) == 0;
    cursor->at += is_there ? length : 0;
    return is_there;
}

/* From behind the opening quote. NULL if the string is not plain. */
static const char *take_string(struct cursor *cursor, size_t *length)
{
    const char *start = cursor->at;
    const char *at = start;
    while (at < cursor->end && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\') {
        at++;
    }
    *length = (size_t)(at - start);
    cursor->at = at;
    return take(cursor, '"') ? start : NULL;
}

static json_t *take_number(struct cursor *cursor)
{
    bool is_negative = take(cursor, '-');
    const char *start = cursor->at;
    const char *at = start;
    json_int_t value = 0;
    while (at < cursor->end && at - start < MOST_DIGITS && *at >= '0' && *at <= '9') {
        value = value * DECIMAL + (*at++ - '0');
    }
    cursor->at = at;
    bool is_valid = at > start && (*start != '0' || at == start + 1);
    return is_valid ? json_integer(is_negative ? -value : value) : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): DEEPEST bounds it. */
static json_t *take_value(struct cursor *cursor, int depth);

static bool take_member(struct cursor *cursor, json_t *object, int depth)
{
    size_t length = 0;
    const char *key = take(cursor, '"') ? take_string(cursor, &length) : NULL;
    return key != NULL && take(cursor, ':') &&
           json_object_setn_new_nocheck(object, key, length, take_value(cursor, depth)) == 0;
}

static json_t *take_items(struct cursor *cursor, json_t *container, char closing, int depth)
{
    if (take(cursor, closing)) {
        return container;
    }
    bool is_sound = depth < DEEPEST;
    while (is_sound) {
        is_sound = closing == '}'
                       ? take_member(cursor, container, depth + 1)
                       : json_array_append_new(container, take_value(cursor, depth + 1)) == 0;
        if (is_sound && take(cursor, closing)) {
            return container;
        }
        is_sound = is_sound && take(cursor, ',');
    }
    json_decref(container);
    return NULL;
}

static json_t *take_value(struct cursor *cursor, int depth)
{
    if (take(cursor, '"')) {
        size_t length = 0;
        const char *string = take_string(cursor, &length);
        return string != NULL ? json_stringn_nocheck(string, length) : NULL;
    }
    if (take(cursor, '[')) {
        return take_items(cursor, json_array(), ']', depth);
    }
    if (take(cursor, '{')) {
        return take_items(cursor, json_object(), '}', depth);
    }
    if (take_word(cursor, "null")) {
        return json_null();
    }
    if (take_word(cursor, "true")) {
        return json_true();
    }
    return take_word(cursor, "false") ? json_false() : take_number(cursor);
}
/* NOLINTEND(misc-no-recursion) */

json_t *plain_json_parse(const char *text, size_t length)
{
    struct cursor cursor = {text, text + length};
    json_t *value = take_value(&cursor, 0);
    if (cursor.at != cursor.end) {
        json_decref(value);
        return NULL;
    }
    return value;
}
