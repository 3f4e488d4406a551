/* What a scan should find, worked out from the elements' values and not from their bit patterns. */
#ifndef TESTS_SCAN_REFERENCE_H
#define TESTS_SCAN_REFERENCE_H

#include "common/model/dtype.h"
#include "common/model/view.h"
#include "reducers/scan/job.h"

/* From IEEE 754 and the OCP 8-bit floating point specification. */
struct format {
    const char *name;
    enum dtype dtype;
    unsigned size;
    int exponent_bits;
    int mantissa_bits;
    bool has_infinity;
};

enum {
    FORMAT_COUNT = 6,
    BYTE_FORMAT_COUNT = 2,  /* these come first */
    NARROW_FORMAT_COUNT = 4 /* and then those of 16 bits */
};

enum value_class {
    CLASS_ZERO,
    CLASS_SUBNORMAL,
    CLASS_NORMAL,
    CLASS_POSITIVE_INF,
    CLASS_NEGATIVE_INF,
    CLASS_NAN,
    CLASS_COUNT
};

extern const struct format FORMATS[FORMAT_COUNT];

const struct format *format_for(enum dtype dtype);
double reference_value(const struct format *format, uint64_t bits);
enum value_class reference_class(const struct format *format, uint64_t bits);

/* The view's base is an offset into the bytes. */
struct scan_result reference_scan(const struct format *format, const unsigned char *bytes,
                                  const struct view *view);

struct scan_map reference_map(const struct format *format, const unsigned char *bytes,
                              const struct view *view);

#endif
