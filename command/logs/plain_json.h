/*
 * Parses the JSON that makes up nearly all of a log, several times as fast as Jansson does: whole
 * numbers, ASCII with no escapes, and no spaces.
 */
#ifndef GUARD_PLAIN_JSON_H
#define GUARD_PLAIN_JSON_H

#include <jansson.h>

/* NULL for anything else, valid or not. */
json_t *plain_json_parse(const char *text, size_t length);

#endif
