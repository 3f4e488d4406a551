/* Reads the log's JSON back into the types that are rendered. */
#ifndef GUARD_FIELDS_H
#define GUARD_FIELDS_H

#include <jansson.h>

#include "report/text/described.h"

/* A field that is missing or of another type reads as "" or 0. */
const char *string_field(const json_t *object, const char *field);
json_int_t number_field(const json_t *object, const char *field);
json_int_t number_at(const json_t *array, size_t index);
const char *string_at(const json_t *array, size_t index, const char *otherwise);
bool flag_field(const json_t *object, const char *field);
bool field_is(const json_t *object, const char *field, const char *value);
bool has_field(const json_t *object, const char *field);
void add_to_field(json_t *object, const char *field, uint64_t amount);
enum severity severity_of(const json_t *finding);

/* Whether another finding tells of it: it is an echo, or the same on another rank. */
bool is_folded(const json_t *finding);

/* These mix a string, or the frames of the object's "stack", into a hash. */
uint64_t hash_field(uint64_t hash, const json_t *object, const char *field);
uint64_t hash_stack(uint64_t hash, const json_t *object);

/* Its names outlive the record. The caller frees its tensors. */
struct described_op op_from(const json_t *record);

/* Fills in the finding too. Both borrow from the record, and are freed by the second function. */
struct described_finding finding_from(const json_t *record, struct finding *finding);
void read_finding_free(struct described_finding *described);

/* Whether a process's log does not say how it ended. */
bool lacks_ending(const json_t *process);

/* Whether that is because it could not grow. */
bool has_cut_log(const json_t *process);

#endif
