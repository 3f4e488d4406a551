#include "interpose/operators/scalar_type.h"

static const struct element SCALAR_TYPES[] = {
    [0] = {DTYPE_OTHER, 1},    /* Byte */
    [1] = {DTYPE_OTHER, 1},    /* Char */
    [2] = {DTYPE_OTHER, 2},    /* Short */
    [3] = {DTYPE_OTHER, 4},    /* Int */
    [4] = {DTYPE_OTHER, 8},    /* Long */
    [5] = {DTYPE_F16, 2},      /* Half */
    [6] = {DTYPE_F32, 4},      /* Float */
    [7] = {DTYPE_F64, 8},      /* Double */
    [8] = {DTYPE_F16, 4},      /* ComplexHalf */
    [9] = {DTYPE_F32, 8},      /* ComplexFloat */
    [10] = {DTYPE_F64, 16},    /* ComplexDouble */
    [11] = {DTYPE_OTHER, 1},   /* Bool */
    [15] = {DTYPE_BF16, 2},    /* BFloat16 */
    [23] = {DTYPE_F8_E5M2, 1}, /* Float8_e5m2 */
    [24] = {DTYPE_F8_E4M3, 1}, /* Float8_e4m3fn */
    [27] = {DTYPE_OTHER, 2},   /* UInt16 */
    [28] = {DTYPE_OTHER, 4},   /* UInt32 */
    [29] = {DTYPE_OTHER, 8},   /* UInt64 */
};

struct element element_of_scalar_type(uint8_t scalar_type)
{
    return scalar_type < COUNT_OF(SCALAR_TYPES) ? SCALAR_TYPES[scalar_type]
                                                : (struct element){DTYPE_UNKNOWN, 0};
}
