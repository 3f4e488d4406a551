#include "sim/ptx/types.h"

#include <math.h>

#define INTEGER(name, kind, bits, count) {name, kind, bits, count, 0, 0, SPECIALS_NONE}

const struct type ptx_pred = INTEGER("pred", KIND_PREDICATE, 1, 1);
const struct type ptx_u32 = INTEGER("u32", KIND_UNSIGNED, 32, 1);
const struct type ptx_s32 = INTEGER("s32", KIND_SIGNED, 32, 1);
const struct type ptx_u64 = INTEGER("u64", KIND_UNSIGNED, 64, 1);
const struct type ptx_f32 = {"f32", KIND_FLOAT, 32, 1, 8, 23, SPECIALS_IEEE};
const struct type ptx_f64 = {"f64", KIND_FLOAT, 64, 1, 11, 52, SPECIALS_IEEE};

static const struct type *const named_types[] = {
    &ptx_pred, &ptx_u32, &ptx_s32, &ptx_u64, &ptx_f32, &ptx_f64,
};

static const struct type other_types[] = {
    INTEGER("b8", KIND_BITS, 8, 1),
    INTEGER("b16", KIND_BITS, 16, 1),
    INTEGER("b32", KIND_BITS, 32, 1),
    INTEGER("b64", KIND_BITS, 64, 1),
    INTEGER("u8", KIND_UNSIGNED, 8, 1),
    INTEGER("u16", KIND_UNSIGNED, 16, 1),
    INTEGER("u16x2", KIND_UNSIGNED, 16, 2),
    INTEGER("s8", KIND_SIGNED, 8, 1),
    INTEGER("s16", KIND_SIGNED, 16, 1),
    INTEGER("s16x2", KIND_SIGNED, 16, 2),
    INTEGER("s64", KIND_SIGNED, 64, 1),
    {"f16", KIND_FLOAT, 16, 1, 5, 10, SPECIALS_IEEE},
    {"f16x2", KIND_FLOAT, 16, 2, 5, 10, SPECIALS_IEEE},
    {"bf16", KIND_FLOAT, 16, 1, 8, 7, SPECIALS_IEEE},
    {"bf16x2", KIND_FLOAT, 16, 2, 8, 7, SPECIALS_IEEE},
    {"f32x2", KIND_FLOAT, 32, 2, 8, 23, SPECIALS_IEEE},
    {"tf32", KIND_FLOAT, 32, 1, 8, 10, SPECIALS_IEEE},
    {"e4m3x2", KIND_FLOAT, 8, 2, 4, 3, SPECIALS_NAN_ONLY},
    {"e5m2x2", KIND_FLOAT, 8, 2, 5, 2, SPECIALS_IEEE},
    {"e2m3x2", KIND_FLOAT, 8, 2, 2, 3, SPECIALS_NONE},
    {"e3m2x2", KIND_FLOAT, 8, 2, 3, 2, SPECIALS_NONE},
    {"e2m1x2", KIND_FLOAT, 4, 2, 2, 1, SPECIALS_NONE},
};

const struct type *ptx_type_named(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(named_types); i++) {
        if (text_is(name, named_types[i]->name)) {
            return named_types[i];
        }
    }
    for (size_t i = 0; i < COUNT_OF(other_types); i++) {
        if (text_is(name, other_types[i].name)) {
            return &other_types[i];
        }
    }
    return NULL;
}

static int lowest_exponent(const struct type *type)
{
    int bias = (int)(low_bits(type->exponent_bits) / 2);
    return 1 - bias;
}

static uint64_t magnitude_mask(const struct type *type)
{
    return low_bits(type->exponent_bits + type->mantissa_bits);
}

static uint64_t largest_finite(const struct type *type)
{
    if (type->specials == SPECIALS_IEEE) {
        return (low_bits(type->exponent_bits) << type->mantissa_bits) - 1;
    }
    return magnitude_mask(type) - (type->specials == SPECIALS_NAN_ONLY);
}

double ptx_float_value(uint64_t bits, const struct type *type)
{
    if (type->bits == 64) {
        return as_f64(bits);
    }
    if (type->bits == 32) {
        return as_f32(bits);
    }
    uint64_t magnitude = bits & magnitude_mask(type);
    double sign = bits & (magnitude_mask(type) + 1) ? -1 : 1;
    if (magnitude > largest_finite(type)) {
        bool is_infinite = type->specials == SPECIALS_IEEE && magnitude == largest_finite(type) + 1;
        return is_infinite ? sign * INFINITY : NAN;
    }
    int exponent = (int)(magnitude >> type->mantissa_bits);
    uint64_t significand = magnitude & low_bits(type->mantissa_bits);
    if (exponent > 0) {
        significand |= UINT64_C(1) << type->mantissa_bits;
        exponent--;
    }
    exponent += lowest_exponent(type) - (int)type->mantissa_bits;
    return sign * ldexp((double)significand, exponent);
}

double ptx_round_to_integer(double value, enum rounding rounding)
{
    switch (rounding) {
    case ROUND_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    case ROUND_UP:
        return ceil(value);
    case ROUND_NEAREST_AWAY:
        return round(value);
    default:
        return rint(value);
    }
}

static uint64_t round_magnitude(double value, const struct type *type, enum rounding rounding)
{
    int exponent = value == 0 ? lowest_exponent(type) : ilogb(value);
    if (exponent < lowest_exponent(type)) {
        exponent = lowest_exponent(type);
    }
    double steps = ldexp(value, (int)type->mantissa_bits - exponent);
    uint64_t significand = (uint64_t)fabs(ptx_round_to_integer(steps, rounding));
    /* The leading bit, and any carry out of rounding, spill into the exponent as they should. */
    uint64_t magnitude =
        ((uint64_t)(exponent - lowest_exponent(type)) << type->mantissa_bits) + significand;
    if (magnitude <= largest_finite(type)) {
        return magnitude;
    }
    bool rounds_inward = rounding == ROUND_ZERO || rounding == (value < 0 ? ROUND_UP : ROUND_DOWN);
    return largest_finite(type) + !rounds_inward;
}

uint64_t ptx_float_bits(double value, const struct type *type, enum rounding rounding,
                        bool stay_finite)
{
    /* tf32 lies in the high bits of its word. */
    unsigned padding = type->bits == 32 ? ptx_f32.mantissa_bits - type->mantissa_bits : 0;
    if (isnan(value)) {
        return magnitude_mask(type) << padding;
    }
    uint64_t magnitude =
        isinf(value) ? largest_finite(type) + 1 : round_magnitude(value, type, rounding);
    if (stay_finite && magnitude > largest_finite(type)) {
        magnitude = largest_finite(type);
    }
    uint64_t sign = signbit(value) ? magnitude_mask(type) + 1 : 0;
    return (sign | magnitude) << padding;
}
