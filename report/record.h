/* Builds one record of the log: a JSON object on one line. */
#ifndef GUARD_RECORD_H
#define GUARD_RECORD_H

#include "common/text.h"

/* There is one buffer, so one record at a time. */
struct text record_begin(const char *type);
void record_add_string(struct text *line, const char *field, const char *value);
void record_add_number(struct text *line, const char *field, int64_t value);

/* Appends it to the log. */
void record_end(struct text *line);

#endif
