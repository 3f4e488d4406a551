#include "tests/scan/reference.h"

#include <math.h>
#include <string.h>

const struct format FORMATS[FORMAT_COUNT] = {
    {"e4m3", DTYPE_F8_E4M3, 1, 4, 3, false}, {"e5m2", DTYPE_F8_E5M2, 1, 5, 2, true},
    {"fp16", DTYPE_F16, 2, 5, 10, true},     {"bf16", DTYPE_BF16, 2, 8, 7, true},
    {"fp32", DTYPE_F32, 4, 8, 23, true},     {"fp64", DTYPE_F64, 8, 11, 52, true},
};

struct walk {
    const struct format *format;
    const struct view *view;
    uint64_t index;
    double smallest;
    double largest;
    struct scan_result result;
};

const struct format *format_for(enum dtype dtype)
{
    const struct format *format = FORMATS;
    while (format->dtype != dtype) {
        format++;
    }
    return format;
}

static uint64_t power_of_two(int exponent)
{
    return (uint64_t)1 << exponent;
}

static int bias_of(const struct format *format)
{
    return (int)power_of_two(format->exponent_bits - 1) - 1;
}

static uint64_t sign_of(const struct format *format)
{
    return power_of_two(format->exponent_bits + format->mantissa_bits);
}

static double magnitude_by_definition(const struct format *format, uint64_t bits)
{
    uint64_t mantissas = power_of_two(format->mantissa_bits);
    uint64_t exponents = power_of_two(format->exponent_bits);
    uint64_t mantissa = bits % mantissas;
    uint64_t exponent = bits / mantissas % exponents;
    double fraction = (double)mantissa / (double)mantissas;
    if (exponent == exponents - 1 && format->has_infinity) {
        return mantissa == 0 ? INFINITY : NAN;
    }
    if (exponent == exponents - 1 && mantissa == mantissas - 1) {
        return NAN;
    }
    if (exponent == 0) {
        return ldexp(fraction, 1 - bias_of(format));
    }
    return ldexp(1 + fraction, (int)exponent - bias_of(format));
}

/* Where the processor knows the format, it is the judge. */
double reference_value(const struct format *format, uint64_t bits)
{
    if (format->dtype == DTYPE_F64) {
        double value = 0;
        memcpy(&value, &bits, sizeof(value));
        return value;
    }
    if (format->dtype == DTYPE_F32) {
        float value = 0;
        memcpy(&value, &bits, sizeof(value));
        return value;
    }
    double magnitude = magnitude_by_definition(format, bits);
    return bits >= sign_of(format) ? -magnitude : magnitude;
}

enum value_class reference_class(const struct format *format, uint64_t bits)
{
    double value = reference_value(format, bits);
    if (isnan(value)) {
        return CLASS_NAN;
    }
    if (isinf(value)) {
        return value > 0 ? CLASS_POSITIVE_INF : CLASS_NEGATIVE_INF;
    }
    if (value == 0) {
        return CLASS_ZERO;
    }
    return fabs(value) < ldexp(1, 1 - bias_of(format)) ? CLASS_SUBNORMAL : CLASS_NORMAL;
}

static void visit_element(struct walk *walk, uint64_t bits)
{
    struct scan_result *result = &walk->result;
    enum value_class class = reference_class(walk->format, bits);
    double value = reference_value(walk->format, bits);
    uint64_t index = walk->index++;

    result->checksum += bits * (2 * index + 1);
    result->nan_count += class == CLASS_NAN;
    result->inf_count += class == CLASS_POSITIVE_INF || class == CLASS_NEGATIVE_INF;
    result->negative_inf_count += class == CLASS_NEGATIVE_INF;
    result->subnormal_count += class == CLASS_SUBNORMAL;
    result->zero_count += class == CLASS_ZERO;
    if (!isfinite(value)) {
        result->first_bad = result->first_bad == SCAN_NO_INDEX ? index : result->first_bad;
        result->last_bad = index;
        return;
    }
    if (fabs(value) < walk->smallest) {
        walk->smallest = fabs(value);
        result->abs_min = bits % sign_of(walk->format);
    }
    if (fabs(value) > walk->largest) {
        walk->largest = fabs(value);
        result->abs_max = bits % sign_of(walk->format);
    }
}

static void visit_axes(struct walk *walk, const unsigned char *start, uint32_t rank)
{
    if (rank > 0) {
        const struct axis *outermost = &walk->view->axes[rank - 1];
        for (uint64_t i = 0; i < outermost->count; i++) {
            visit_axes(walk, start + i * outermost->stride, rank - 1);
        }
        return;
    }
    for (uint64_t offset = 0; offset < walk->view->run; offset += walk->format->size) {
        uint64_t bits = 0;
        memcpy(&bits, start + offset, walk->format->size);
        visit_element(walk, bits);
    }
}

struct scan_result reference_scan(const struct format *format, const unsigned char *bytes,
                                  const struct view *view)
{
    struct walk walk = {
        .format = format,
        .view = view,
        .smallest = INFINITY,
        .result = {.first_bad = SCAN_NO_INDEX, .abs_min = UINT64_MAX},
    };
    visit_axes(&walk, bytes + view->base, view->rank);
    return walk.result;
}

struct scan_map reference_map(const struct format *format, const unsigned char *bytes,
                              const struct view *view)
{
    struct scan_map map = {0};
    bool is_mapped = view->rank == 0 && view->base % SCAN_VECTOR_BYTES == 0;
    uint64_t count = is_mapped ? view->run / format->size : 0;
    uint64_t length = 1;
    while (length * SCAN_MAP_BITS < count) {
        length *= 2;
    }
    for (uint64_t index = 0; index < count; index++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + view->base + index * format->size, format->size);
        enum value_class class = reference_class(format, bits);
        uint64_t stretch = index / length;
        if (class == CLASS_NAN || class == CLASS_POSITIVE_INF) {
            map.words[stretch / SCAN_MAP_WORD_BITS] |= 1ULL << stretch % SCAN_MAP_WORD_BITS;
        }
    }
    return map;
}
