/* Shares a job's steps out among the columns that the map and the charts have in common. */
#ifndef GUARD_HTML_AXIS_H
#define GUARD_HTML_AXIS_H

#include <stdio.h>

#include "common/base/support.h"

enum {
    MAX_COLUMNS = 80
};

struct step_axis {
    size_t count;
    uint64_t starts[MAX_COLUMNS + 1]; /* each column's first step, and one past the last column */
    bool is_binned;
    size_t detail_start; /* if so, the columns that have one step each */
    size_t detail_end;
};

/* If the steps are too many, those around `focus` keep a column each. */
struct step_axis axis_over(uint32_t first, uint32_t last, uint32_t focus);

/* Step 0 stands for the ops whose step is not known. */
bool axis_knows_steps(const struct step_axis *axis);

/* The nearest column, for a step that lies outside. */
size_t axis_column_of(const struct step_axis *axis, uint64_t step);

/* The steps of the columns from `start` up to `end`, in words. */
void put_steps_of(FILE *out, const struct step_axis *axis, size_t start, size_t end);

void put_axis(FILE *out, const struct step_axis *axis);

/* A sentence, if the steps were binned. */
void put_binning(FILE *out, const struct step_axis *axis);

#endif
