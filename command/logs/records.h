/* Reads the records of a log, which is named as log_source.h says. */
#ifndef GUARD_RECORDS_H
#define GUARD_RECORDS_H

#include "command/logs/fields.h"

enum {
    LONGEST_LINE = 16 << 20
};

struct record_reader {
    /* The first record, of type "process". False: the rest is not wanted. It may be NULL. */
    bool (*begin)(void *context, json_t *process);
    /* Each later one. It is freed afterwards, unless the visitor takes a reference. */
    void (*visit)(void *context, json_t *record);
    /*
     * If given, only records of this type are read, and one that does not parse is taken to be half
     * rewritten. If not, all are but those of traces and steps.
     */
    const char *only_type;
    void *context;
    bool *is_cut; /* if given, it is set for a log that could not grow */
    /* If given, later lines are cut short here, before a last field that is slow to parse. */
    const char *unwanted_end;
};

/* False if something could not be read, and a message has said what. Any thread may call it. */
bool read_records(const char *path, struct record_reader reader);

/* Whether the line holds a record of that type, told without parsing it. */
bool line_has_type(const char *line, const char *type);

/* Calls the function for each number below the count, on several threads, showing progress. */
void for_each_log(size_t count, void (*read)(void *context, size_t index), void *context);

#endif
