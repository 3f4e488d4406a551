/* Writes HTML in which a name from the job can only ever be text. */
#ifndef GUARD_HTML_MARKUP_H
#define GUARD_HTML_MARKUP_H

#include <stdio.h>

#include "common/base/support.h"

/*
 * As fprintf, but every %s is escaped, for text and for quoted attributes alike. Only the format is
 * markup. It knows %s, %u, %lu, %zu, %f and %g, and the flag ' groups digits.
 */
void put(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Escapes as %s does, but keeps the newlines, which must be the guard's own. */
void put_lines(FILE *out, const char *lines);

/* "1 rank", "4,096 ranks" */
void put_count(FILE *out, uint64_t count, const char *one, const char *many);

/* "step 3", "steps 3–9" */
void put_range(FILE *out, const char *noun, uint64_t first, uint64_t last);

/* "65,504", "0.25", "3.39e+38" */
void put_magnitude(FILE *out, double magnitude);

#endif
