/* Floating-point arithmetic. The 16-bit formats are computed in f32, which rounds the same. */
#include "sim/ptx/decoder.h"

#include <fenv.h>
#include <math.h>

enum operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    FUSED,
    DIVIDE,
    RECIPROCAL,
    ROOT,
    RECIPROCAL_ROOT,
    MINIMUM,
    MAXIMUM,
    SINE,
    COSINE,
    LOGARITHM,
    EXPONENTIAL,
    TANH,
};

/* Treats -0 as less than +0, and prefers a number to a NaN. */
static inline double lesser(double a, double b)
{
    double of_equals = as_f64(f64_bits(a) | f64_bits(b));
    double of_unequals = a < b || isnan(b) ? a : b;
    return a == b ? of_equals : of_unequals;
}

static inline double greater(double a, double b)
{
    return -lesser(-a, -b);
}

/* Rounding to odd keeps a second rounding, to 16 bits, from going the wrong way at a tie. */
static float fused_to_odd(float a, float b, float c)
{
    double product = (double)a * b;
    double sum = product + c;
    float rounded = (float)sum;
    if (!isfinite(rounded) || f32_bits(rounded) & 1) {
        return rounded;
    }
    double kept_of_c = sum - product;
    double lost = (product - (sum - kept_of_c)) + (c - kept_of_c) + (sum - rounded);
    return lost == 0 ? rounded : nextafterf(rounded, lost > 0 ? INFINITY : -INFINITY);
}

/* div.approx multiplies by a reciprocal, which is zero when it would be subnormal. */
static float approximate_quotient(float a, float b)
{
    return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : a / b;
}

static inline double clamp_to_unit(double value)
{
    double at_most_one = value > 1 ? 1 : value;
    return value > 0 ? at_most_one : 0;
}

LANEWISE(add_f32, f32_result(as_f32(a) + as_f32(b)))
LANEWISE(subtract_f32, f32_result(as_f32(a) - as_f32(b)))
LANEWISE(multiply_f32, f32_result(as_f32(a) * as_f32(b)))
LANEWISE(divide_f32, f32_result(as_f32(a) / as_f32(b)))
LANEWISE(reciprocal_f32, f32_result(1 / as_f32(a)))
LANEWISE(root_f32, f32_result(sqrtf(as_f32(a))))
LANEWISE(minimum_f32, f32_result((float)lesser(as_f32(a), as_f32(b))))
LANEWISE(maximum_f32, f32_result((float)greater(as_f32(a), as_f32(b))))
LANEWISE_PLAIN(reciprocal_root_f32, f32_result((float)(1 / sqrt((double)as_f32(a)))))
LANEWISE_PLAIN(approximate_divide, f32_result(approximate_quotient(as_f32(a), as_f32(b))))
LANEWISE_PLAIN(sine, f32_result(sinf(as_f32(a))))
LANEWISE_PLAIN(cosine, f32_result(cosf(as_f32(a))))
LANEWISE_PLAIN(logarithm, f32_result(log2f(as_f32(a))))
LANEWISE_PLAIN(exponential, f32_result(exp2f(as_f32(a))))
LANEWISE_PLAIN(hyperbolic_tangent, f32_result(tanhf(as_f32(a))))
LANEWISE_PLAIN(fused_for_half, f32_result(fused_to_odd(as_f32(a), as_f32(b), as_f32(c))))
LANEWISE(add_f64, f64_bits(as_f64(a) + as_f64(b)))
LANEWISE(subtract_f64, f64_bits(as_f64(a) - as_f64(b)))
LANEWISE(multiply_f64, f64_bits(as_f64(a) * as_f64(b)))
LANEWISE_PLAIN(divide_f64, f64_bits(as_f64(a) / as_f64(b)))
LANEWISE_PLAIN(reciprocal_f64, f64_bits(1 / as_f64(a)))
LANEWISE_PLAIN(root_f64, f64_bits(sqrt(as_f64(a))))
LANEWISE_PLAIN(reciprocal_root_f64, f64_bits((double)(1 / sqrtl(as_f64(a)))))
LANEWISE(minimum_f64, f64_bits(lesser(as_f64(a), as_f64(b))))
LANEWISE(maximum_f64, f64_bits(greater(as_f64(a), as_f64(b))))
LANEWISE_FUSED(fused_f32, f32_result(fmaf(as_f32(a), as_f32(b), as_f32(c))))
LANEWISE_FUSED(fused_f64, f64_bits(fma(as_f64(a), as_f64(b), as_f64(c))))

LANEWISE(saturate_f32, f32_bits((float)clamp_to_unit(as_f32(a))))
LANEWISE_PLAIN(saturate_f64, f64_bits(clamp_to_unit(as_f64(a))))
LANEWISE_PLAIN(rectify_f32, as_f32(a) <= 0 ? 0 : a)
LANEWISE_PLAIN(keep_nan_f32, isunordered(as_f32(b), as_f32(c)) ? F32_NAN : a)
LANEWISE_PLAIN(xor_signs_f32, isnan(as_f32(a)) ? a : a | ((b ^ c) & d))
/* The last two operands of these are masks. */
LANEWISE(flush, (a & b) ? a : (a &c))
LANEWISE(clear_and_flip, (a & ~b) ^ c)
LANEWISE(copy_sign, (a & c) | (b & ~c))

static const struct {
    compute_fn *f32;
    compute_fn *f64;
} operations[] = {
    [ADD] = {add_f32, add_f64},
    [SUBTRACT] = {subtract_f32, subtract_f64},
    [MULTIPLY] = {multiply_f32, multiply_f64},
    [FUSED] = {fused_f32, fused_f64},
    [DIVIDE] = {divide_f32, divide_f64},
    [RECIPROCAL] = {reciprocal_f32, reciprocal_f64},
    [ROOT] = {root_f32, root_f64},
    [RECIPROCAL_ROOT] = {reciprocal_root_f32, reciprocal_root_f64},
    [MINIMUM] = {minimum_f32, minimum_f64},
    [MAXIMUM] = {maximum_f32, maximum_f64},
    [SINE] = {sine, NULL},
    [COSINE] = {cosine, NULL},
    [LOGARITHM] = {logarithm, NULL},
    [EXPONENTIAL] = {exponential, NULL},
    [TANH] = {hyperbolic_tangent, NULL},
};

const struct instruction *ptx_execute_rounded(struct warp *warp,
                                              const struct instruction *instruction, uint32_t lanes)
{
    static const int host_modes[] = {
        [ROUND_NEAREST] = FE_TONEAREST,
        [ROUND_ZERO] = FE_TOWARDZERO,
        [ROUND_DOWN] = FE_DOWNWARD,
        [ROUND_UP] = FE_UPWARD,
    };
    fesetround(host_modes[instruction->mode]);
    ptx_execute_compute(warp, instruction, lanes);
    fesetround(FE_TONEAREST);
    return instruction + 1;
}

static uint64_t sign_bit(const struct type *type)
{
    return UINT64_C(1) << (type->bits - 1);
}

operand ptx_flush_subnormal(struct decoder *decoder, operand value, const struct type *type)
{
    operand exponent =
        ptx_constant(decoder, sign_bit(type) - (sign_bit(type) >> type->exponent_bits));
    return APPLY(decoder, flush, type, {value, exponent, ptx_constant(decoder, sign_bit(type))});
}

operand ptx_saturate_float(struct decoder *decoder, operand value, const struct type *type)
{
    return APPLY(decoder, type == &ptx_f64 ? saturate_f64 : saturate_f32, type, {value});
}

operand ptx_rectify(struct decoder *decoder, operand f32_value)
{
    return APPLY(decoder, rectify_f32, &ptx_f32, {f32_value});
}

struct modifiers {
    bool flushes;
    bool saturates;
    bool rectifies;
    bool keeps_nan;
    bool xors_signs;
};

static operand emit_operation(struct decoder *decoder, struct step step, struct modifiers modifiers)
{
    operand a = step.in[0];
    operand b = step.in[1];
    operand sign = modifiers.xors_signs ? ptx_constant(decoder, sign_bit(&ptx_f32)) : NO_OPERAND;
    for (size_t i = 0; modifiers.xors_signs && i < 2; i++) {
        step.in[i] =
            APPLY(decoder, clear_and_flip, &ptx_f32, {step.in[i], sign, ptx_constant(decoder, 0)});
    }
    operand value = ptx_apply(decoder, step);
    if (modifiers.keeps_nan) {
        value = APPLY(decoder, keep_nan_f32, &ptx_f32, {value, a, b});
    }
    if (modifiers.xors_signs) {
        value = APPLY(decoder, xor_signs_f32, &ptx_f32, {value, a, b, sign});
    }
    if (modifiers.saturates) {
        value = ptx_saturate_float(decoder, value, step.type);
    }
    return modifiers.rectifies ? ptx_rectify(decoder, value) : value;
}

static bool is_arithmetic_type(const struct type *type)
{
    return type == &ptx_f32 || type == &ptx_f64 || is_half(type);
}

static struct step choose_step(struct decoder *decoder, enum operation operation,
                               const struct type *type)
{
    struct step step = {.type = type == &ptx_f64 ? type : &ptx_f32};
    step.compute = type == &ptx_f64 ? operations[operation].f64 : operations[operation].f32;
    int rounding = ptx_take_one_of(decoder, is_half(type) ? "rn" : "rn rz rm rp");
    if (rounding > ROUND_NEAREST) {
        step.execute = ptx_execute_rounded;
        step.mode = (uint32_t)rounding;
    }
    if (ptx_take_one_of(decoder, "approx full") == 0 && operation == DIVIDE && type == &ptx_f32) {
        step.compute = approximate_divide;
    }
    if (operation == FUSED && is_half(type)) {
        step.compute = fused_for_half;
    }
    bool is_single_pair = type->bits == ptx_f32.bits && type->count == 2;
    reject_unless(decoder, step.compute && (is_arithmetic_type(type) || is_single_pair) &&
                               decoder->type_count == 1);
    return step;
}

static void decode_arithmetic(struct decoder *decoder, const struct opcode *opcode)
{
    const struct type *type = decoder->types[0];
    struct step step = choose_step(decoder, opcode->variant, type);
    bool is_extreme = (opcode->variant == MINIMUM || opcode->variant == MAXIMUM) && type->bits < 64;
    struct modifiers modifiers = {
        .flushes = ptx_take(decoder, "ftz"),
        .saturates = ptx_take(decoder, "sat"),
        .rectifies = is_half(type) && ptx_take(decoder, "relu"),
        .keeps_nan = is_extreme && ptx_take(decoder, "NaN"),
        .xors_signs = is_extreme && ptx_take(decoder, "xorsign") && ptx_take(decoder, "abs"),
    };
    operand target = ptx_read_target(decoder);
    operand sources[MAX_SOURCES] = {NO_OPERAND};
    for (unsigned i = 0; i < opcode->source_count; i++) {
        sources[i] = ptx_read_source(decoder, type);
    }
    operand results[2] = {NO_OPERAND, NO_OPERAND};
    for (unsigned element = 0; element < type->count; element++) {
        for (unsigned i = 0; i < opcode->source_count; i++) {
            operand value = ptx_element(decoder, sources[i], type, element);
            value = modifiers.flushes ? ptx_flush_subnormal(decoder, value, type) : value;
            step.in[i] = is_half(type) ? ptx_widen_half(decoder, value, type) : value;
        }
        operand value = emit_operation(decoder, step, modifiers);
        value = is_half(type) ? ptx_narrow_half(decoder, value, type) : value;
        results[element] = modifiers.flushes ? ptx_flush_subnormal(decoder, value, type) : value;
    }
    ptx_assign(decoder, target, ptx_pair(decoder, results[0], results[1], type));
}

enum {
    CLEARS_SIGN,
    FLIPS_SIGN
};

static void decode_sign(struct decoder *decoder, const struct opcode *opcode)
{
    const struct type *type = decoder->types[0];
    bool flushes = ptx_take(decoder, "ftz");
    operand target = ptx_read_target(decoder);
    operand source = ptx_read_source(decoder, type);
    operand masks[] = {ptx_constant(decoder, 0), ptx_constant(decoder, 0)};
    masks[opcode->variant] = ptx_constant(decoder, sign_bit(type));
    operand results[2] = {NO_OPERAND, NO_OPERAND};
    for (unsigned element = 0; element < type->count; element++) {
        operand value = ptx_element(decoder, source, type, element);
        value = flushes ? ptx_flush_subnormal(decoder, value, type) : value;
        results[element] = APPLY(decoder, clear_and_flip, type, {value, masks[0], masks[1]});
    }
    reject_unless(decoder, is_arithmetic_type(type));
    ptx_assign(decoder, target, ptx_pair(decoder, results[0], results[1], type));
}

static void decode_copy_sign(struct decoder *decoder, const struct opcode *opcode)
{
    struct step step = {.compute = copy_sign, .type = decoder->types[0]};
    step.in[2] = ptx_constant(decoder, sign_bit(step.type));
    reject_unless(decoder, step.type->count == 1);
    ptx_decode_step(decoder, step, opcode->source_count);
}

const struct opcode ptx_float_opcodes[] = {
    {"add", decode_arithmetic, NULL, 2, ADD},
    {"sub", decode_arithmetic, NULL, 2, SUBTRACT},
    {"mul", decode_arithmetic, NULL, 2, MULTIPLY},
    {"fma", decode_arithmetic, NULL, 3, FUSED},
    {"mad", decode_arithmetic, NULL, 3, FUSED},
    {"div", decode_arithmetic, NULL, 2, DIVIDE},
    {"rcp", decode_arithmetic, NULL, 1, RECIPROCAL},
    {"sqrt", decode_arithmetic, NULL, 1, ROOT},
    {"rsqrt", decode_arithmetic, NULL, 1, RECIPROCAL_ROOT},
    {"min", decode_arithmetic, NULL, 2, MINIMUM},
    {"max", decode_arithmetic, NULL, 2, MAXIMUM},
    {"sin", decode_arithmetic, NULL, 1, SINE},
    {"cos", decode_arithmetic, NULL, 1, COSINE},
    {"lg2", decode_arithmetic, NULL, 1, LOGARITHM},
    {"ex2", decode_arithmetic, NULL, 1, EXPONENTIAL},
    {"tanh", decode_arithmetic, NULL, 1, TANH},
    {"abs", decode_sign, NULL, 1, CLEARS_SIGN},
    {"neg", decode_sign, NULL, 1, FLIPS_SIGN},
    {"copysign", decode_copy_sign, NULL, 2, 0},
    {0},
};
