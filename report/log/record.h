/* Builds the records of the log: each a JSON object on one line. */
#ifndef GUARD_RECORD_H
#define GUARD_RECORD_H

#include "common/base/text.h"
#include "common/model/collective_call.h"
#include "common/model/site.h"
#include "report/log/log_file.h"

/*
 * There is one buffer, so one record at a time. It grows as fields are added, and each of these
 * leaves room for a few kilobytes of plain text_add.
 */
struct text record_begin(const char *type);
void record_add_string(struct text *line, const char *field, const char *value);
void record_add_number(struct text *line, const char *field, int64_t value);
void record_add_real(struct text *line, const char *field, double value);

/* A number with no field. */
void record_add_rounded(struct text *line, double value, int digits);

/* The same for a text that is no record, and must not be moved. */
void text_add_rounded(struct text *line, double value, int digits);

/* As a string, since not every reader of JSON keeps 64 bits. */
void record_add_hexadecimal(struct text *line, const char *field, uint64_t value);

/* As [communicator, peer, sequence]. It adds nothing for no round. */
void record_add_round(struct text *line, const char *field, struct round_name round);

/* As "stack", with only the frames that a terminal would show. */
void record_add_shown_stack(struct text *line, const struct site *site);

/* Begins an item of an array that is itself an array. */
void record_begin_row(struct text *line);

/* Begins an item of an array. With a field it is an object, and that field is its first. */
void record_add_item(struct text *line, const char *field, const char *value);

/* Appends it to the log. */
void record_end(struct text *line);

/* The same for a record of another class. False if the log's limit kept it out. */
bool record_end_as(struct text *line, enum log_class class);

/* Lets it wait for others, at most until record_flush. */
void record_end_in_batch(struct text *line);
void record_flush(void);

#endif
