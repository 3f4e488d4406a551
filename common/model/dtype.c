#include "common/model/dtype.h"

const struct float_format FLOAT_FORMATS[] = {
    [DTYPE_UNKNOWN] = {.name = "bytes", .size = 1},
    [DTYPE_OTHER] = {.name = "bytes", .size = 1},
    [DTYPE_F64] = {"fp64", 8, 52, 1023, 0x7ff0000000000000, 0x7ff0000000000001},
    [DTYPE_F32] = {"fp32", 4, 23, 127, 0x7f800000, 0x7f800001},
    [DTYPE_F16] = {"fp16", 2, 10, 15, 0x7c00, 0x7c01},
    [DTYPE_BF16] = {"bf16", 2, 7, 127, 0x7f80, 0x7f81},
    [DTYPE_F8_E4M3] = {"fp8_e4m3", 1, 3, 7, 0x7f, 0x7f},
    [DTYPE_F8_E5M2] = {"fp8_e5m2", 1, 2, 15, 0x7c, 0x7d},
};

double float_magnitude(enum dtype dtype, uint64_t bits)
{
    const struct float_format *format = float_format_of(dtype);
    uint64_t implicit_one = 1ULL << format->mantissa_bits;
    uint64_t mantissa = bits & (implicit_one - 1);
    int exponent = (int)(bits >> format->mantissa_bits);
    if (exponent == 0) {
        exponent = 1;
    } else {
        mantissa |= implicit_one;
    }
    return __builtin_ldexp((double)mantissa, exponent - format->bias - (int)format->mantissa_bits);
}

double float_limit(enum dtype dtype)
{
    return float_magnitude(dtype, float_format_of(dtype)->first_nonfinite - 1);
}
