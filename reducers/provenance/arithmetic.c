#include "reducers/provenance/arithmetic.h"

#include <fnmatch.h>

enum condition {
    ALWAYS,
    WITH_INF,
    WITHOUT_INF,
    WITH_INF_BUT_NO_ZERO,
    WITH_ZEROS_BUT_NO_INF,
    WITH_ZEROS_OR_INF,
    WITH_ZERO_DIVISOR,
    WITHOUT_OPERANDS,
};

/* The first that applies. Each name stands for its in-place and foreach forms too. */
static const struct {
    const char *operators;
    enum badness made;
    enum condition condition;
    enum arithmetic arithmetic;
} RULES[] = {
    {"sqrt|rsqrt", BAD_NAN, ALWAYS, ARITHMETIC_ROOT_OF_NEGATIVE},
    {"div|addcdiv", BAD_NAN, WITH_ZEROS_BUT_NO_INF, ARITHMETIC_ZERO_BY_ZERO},
    {"div", BAD_NAN, WITH_INF_BUT_NO_ZERO, ARITHMETIC_INF_BY_INF},
    {"remainder|fmod", BAD_NAN, WITHOUT_INF, ARITHMETIC_DIVISION_BY_ZERO},
    {"div|addcdiv|reciprocal|rsqrt|pow", BAD_INF, WITH_ZERO_DIVISOR, ARITHMETIC_DIVISION_BY_ZERO},
    {"log|log2|log10|log1p", BAD_INF, ALWAYS, ARITHMETIC_LOG_OF_ZERO},
    {"log|log2|log10|log1p", BAD_NAN, ALWAYS, ARITHMETIC_LOG_OF_NEGATIVE},
    {"pow", BAD_NAN, ALWAYS, ARITHMETIC_POWER_OF_NEGATIVE},
    {"acos|asin|acosh|atanh|erfinv|logit", BAD_NAN, ALWAYS, ARITHMETIC_OUTSIDE_DOMAIN},
    {"mul", BAD_NAN, WITH_ZEROS_OR_INF, ARITHMETIC_ZERO_TIMES_INF},
    {"add|sub|rsub|sum|mean|cumsum", BAD_NAN, WITH_INF, ARITHMETIC_INF_MINUS_INF},
    {"mean", BAD_NAN, WITHOUT_OPERANDS, ARITHMETIC_MEAN_OF_NOTHING},
    {"nll_loss_forward|nll_loss2d_forward", BAD_NAN, WITHOUT_INF, ARITHMETIC_NO_LABELS},
};

struct operand_facts operand_facts_of(const struct pending_op *pending, const struct output *output)
{
    const struct scan_result *made = &output->version->result;
    struct operand_facts facts = {.is_cast = pending->effect == EFFECT_CONVERT,
                                  .has_infinite_factor = pending->constant == CONSTANT_INFINITE,
                                  .last_is_integer = pending->last_operand_is_integer,
                                  .bad_results = made->nan_count + made->inf_count,
                                  .nan_results = made->nan_count,
                                  .zero_results = made->zero_count};
    size_t operand = SIZE_MAX;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct input *input = &pending->inputs[i];
        const struct scan_result *result = &input->version->result;
        if (output->group != 0 && input->group != 0 && input->group != output->group) {
            continue;
        }
        if (input->operand != operand) {
            operand = input->operand;
            facts.count++;
            facts.zeros_in_last = 0;
        }
        facts.has_inf |= result->inf_count > 0;
        facts.zeros += result->zero_count;
        facts.zeros_in_last += input_is_read_whole(input) ? result->zero_count : 0;
    }
    return facts;
}

/* A lone operand may be what a constant divides, or a power's base. Its zeros then stay zeros. */
static bool has_zero_divisor(const char *name, struct operand_facts facts)
{
    /* No other integer makes a quotient larger. A number with no finite reciprocal is as good. */
    if (facts.last_is_integer || facts.has_infinite_factor) {
        return strstr(name, "div") != NULL;
    }
    if (facts.count > 1) {
        return facts.zeros_in_last > 0 && strstr(name, "pow") == NULL;
    }
    return facts.zeros_in_last == facts.bad_results && facts.zero_results < facts.zeros_in_last;
}

/* A lone operand goes with a number from the host, which is not seen and may be the NaN itself. */
static bool has_zeros_for_each_nan(struct operand_facts facts)
{
    return facts.count != 1 || facts.last_is_integer || facts.zeros >= facts.nan_results;
}

static bool holds(enum condition condition, const char *name, struct operand_facts facts)
{
    switch (condition) {
    case WITH_INF:
        return facts.has_inf;
    case WITHOUT_INF:
        return !facts.has_inf;
    case WITH_INF_BUT_NO_ZERO:
        return facts.has_inf && facts.zeros == 0 && facts.count > 1;
    case WITH_ZEROS_BUT_NO_INF:
        return !facts.has_inf && has_zeros_for_each_nan(facts);
    case WITH_ZEROS_OR_INF:
        return facts.has_inf || has_zeros_for_each_nan(facts);
    case WITH_ZERO_DIVISOR:
        return has_zero_divisor(name, facts);
    case WITHOUT_OPERANDS:
        return facts.count == 0;
    default:
        return true;
    }
}

enum arithmetic arithmetic_of(const struct scope *scope, enum badness made,
                              struct operand_facts facts)
{
    if (facts.is_cast) {
        return facts.has_inf ? ARITHMETIC_UNKNOWN : ARITHMETIC_CAST;
    }
    for (size_t i = 0; i < COUNT_OF(RULES) && scope_is_in_builtin(scope); i++) {
        struct text pattern = TEXT_OF_SIZE(FINDING_TEXT_SIZE);
        text_add(&pattern, BUILTIN_OPERATORS "?(_foreach_)@(%s)?(_)", RULES[i].operators);
        if (RULES[i].made == made &&
            fnmatch(pattern.bytes, scope->operator_name, FNM_EXTMATCH) == 0 &&
            holds(RULES[i].condition, scope->operator_name, facts)) {
            return RULES[i].arithmetic;
        }
    }
    return ARITHMETIC_UNKNOWN;
}
