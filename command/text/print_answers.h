/* Prints what ranks have answered to "guard ctl". Those that say the same share a line. */
#ifndef GUARD_PRINT_ANSWERS_H
#define GUARD_PRINT_ANSWERS_H

#include "command/logs/fields.h"

/* `groups` is an object that leads from words to ranks. */
void group_by_answer(json_t *groups, const json_t *answer, int rank);
void print_groups(json_t *groups, const char *margin);

/* For the report: the newest answers in the processes' logs. */
void print_past_answers(const json_t *processes);

#endif
