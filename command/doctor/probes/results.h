/* What the doctor has found, as lines for people or as JSON. */
#ifndef GUARD_DOCTOR_RESULTS_H
#define GUARD_DOCTOR_RESULTS_H

#include "command/logs/fields.h"

enum result {
    RESULT_OK,
    RESULT_UNCHECKED,
    RESULT_WARNING,
    RESULT_PROBLEM,
    RESULT_COUNT
};

void results_begin(bool as_json);

/* Names the check that the results from here on belong to. */
void begin_check(const char *name);
bool check_has_result(void);

/* The fix may be NULL. Lines are printed at once, since the next check may take long. */
void add_result(enum result result, const char *fix, const char *format, ...) PRINTF_LIKE(3);

/* Tells programs which ranks the last result is about. */
void set_result_ranks(json_t *ranks);

/* Prints the totals or the JSON, and returns the exit status. */
int results_end(void);

/* A formatted string that lasts as long as the command. */
const char *phrase(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Adds an item to a list with commas, which starts as "". */
const char *listed(const char *list, const char *item);

/* Unlike json_string, this takes bytes that are not UTF-8. */
json_t *json_from_bytes(const char *bytes);

#endif
