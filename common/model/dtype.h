/* Element types. Complex numbers count as pairs of their real type. */
#ifndef GUARD_DTYPE_H
#define GUARD_DTYPE_H

#include "common/base/support.h"

enum dtype {
    DTYPE_UNKNOWN, /* bytes that may or may not hold floats */
    DTYPE_OTHER,   /* not floats, or not to be followed as floats */
    DTYPE_F64,
    DTYPE_F32,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_F8_E4M3,
    DTYPE_F8_E5M2,
};

/* A type as some API names it. */
struct element {
    enum dtype dtype;
    uint32_t size; /* 0 when it is not known */
};

/* The thresholds are bit patterns without the sign. A format with no inf has them equal. */
struct float_format {
    const char *name;
    uint32_t size;
    uint32_t mantissa_bits;
    int bias;
    uint64_t first_nonfinite;
    uint64_t first_nan;
};

static inline bool dtype_is_float(enum dtype dtype)
{
    return dtype >= DTYPE_F64;
}

extern const struct float_format FLOAT_FORMATS[];

static inline const struct float_format *float_format_of(enum dtype dtype)
{
    return &FLOAT_FORMATS[dtype];
}

/* The value of a finite bit pattern without its sign. */
double float_magnitude(enum dtype dtype, uint64_t bits);

/* The largest finite value. */
double float_limit(enum dtype dtype);

#endif
