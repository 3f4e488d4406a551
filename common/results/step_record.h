/* What the scans showed in one step, or in a span of steps. */
#ifndef GUARD_STEP_RECORD_H
#define GUARD_STEP_RECORD_H

#include "common/model/dtype.h"
#include "common/model/scope.h"
#include "common/results/gauges.h"

/* A loss scaler keeps gradients near the limit, so they would crowd out the activations. */
enum {
    GRADIENT_PEAKS = 8,
    OTHER_PEAKS = 24
};

/* The outputs of one type that one module makes in one phase. */
struct series {
    const struct module *module;
    const char *region; /* only without a module */
    const char *op;     /* only with neither, and no phase */
    enum phase phase;
    enum dtype dtype;
};

enum health {
    HEALTH_FINITE,
    HEALTH_BAD,  /* an output held inf or NaN */
    HEALTH_BORN, /* and it was made there */
};

struct peak {
    struct series series;
    double abs_max; /* of the finite elements */
    double urgency; /* its share of the type's limit, and more if a bad value was born in it */
    enum health health;
};

/* The most urgent series. One that is left out is no more urgent than `floor`. */
struct peaks {
    struct peak items[OTHER_PEAKS];
    uint32_t count;
    double floor;
};

/* The steps in which something happened. */
struct step_marks {
    uint32_t count;
    uint32_t first;
    uint32_t last;
};

/* A gauge's finite values. */
struct readings {
    uint32_t count;
    double low;
    double high;
    double sum;
};

/* The steps whose last backward pass starts at one place. A GAN has two such. */
struct course {
    const struct site *site;
    struct readings gauges[GAUGE_COUNT];
};

enum {
    RECORD_COURSES = 3
};

/* A zeroed record is empty. */
struct step_record {
    struct step_marks seen;
    struct step_marks bad;
    struct step_marks skipped;
    struct step_marks spiked;
    struct course courses[RECORD_COURSES];
    uint32_t course_count;
    uint64_t outputs; /* that were scanned */
    struct peaks gradients;
    struct peaks others;
};

void step_marks_add(struct step_marks *marks, uint32_t step);
void step_record_add_peak(struct step_record *record, const struct peak *peak);
void step_record_add_course(struct step_record *record, const struct course *course);

/* For records of different steps. */
void step_record_merge(struct step_record *into, const struct step_record *from);
void step_record_clear(struct step_record *record);

#endif
