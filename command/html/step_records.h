/* Reads the "step" and "series" records of one process's log. */
#ifndef GUARD_HTML_STEP_RECORDS_H
#define GUARD_HTML_STEP_RECORDS_H

#include "command/logs/fields.h"
#include "common/containers/array.h"
#include "common/results/step_record.h"

/* A step record without its peaks, or several quiet ones in a row. */
struct stretch {
    uint32_t first;
    uint32_t last;
    bool is_scanned;
    struct step_marks bad;
    struct step_marks skipped;
    struct step_marks spiked;
};

/* They may overlap. A log of an earlier release has none. */
struct stretches {
    ARRAY_OF(struct stretch) all;
    uint32_t last_step; /* that the process was seen in, scanned or not */
};

/* The caller frees the items. */
struct stretches read_stretches(const char *path, const json_t *process);

/* Visits each item of the records' "peaks" or "training", with the series that it names. */
typedef void item_visitor(void *context, struct stretch stretch, json_t *series,
                          const json_t *item);
void read_series_items(const char *path, const char *field, item_visitor *visit, void *context);

/* A step that the log gives as a number; 0 for anything else. */
uint32_t step_field(const json_t *object, const char *field);

#endif
