#include "reducers/values/operator_roles.h"

#include <fnmatch.h>

#include "common/containers/table.h"

static const char *const PATTERNS[] = {
    [OPERATOR_IS_LOSS] = "aten::@(*_loss|*_loss?(2d)_forward|binary_cross_entropy*)",
    [OPERATOR_CHOOSES] = "aten::@(argmax|argmin|max|min|topk|sort|kthvalue|multinomial)",
    [OPERATOR_GIVES_PROBABILITIES] = "aten::_?(masked_)softmax",
    [OPERATOR_UNSCALES] = "aten::_amp_foreach_non_finite_check_and_unscale_",
    [OPERATOR_TAKES_LOGARITHM] = "aten::@(log|log2|log10|log1p|logit)?(_)",
    [OPERATOR_EXPONENTIATES] = "aten::@(exp|exp2|expm1|cosh)?(_)",
    [OPERATOR_RAISES] = "aten::?(_foreach_)pow?(_)",
    [OPERATOR_DIVIDES] = "aten::?(_foreach_)@(div|reciprocal|rsqrt)?(_)",
};

/* The entry of PATTERNS that it matches, or the first. */
static const char *const *pattern_of(const char *name)
{
    for (enum operator_role role = OPERATOR_IS_LOSS; role < COUNT_OF(PATTERNS); role++) {
        if (fnmatch(PATTERNS[role], name, FNM_EXTMATCH) == 0) {
            return &PATTERNS[role];
        }
    }
    return PATTERNS;
}

/* Masks bring every attention layer here, so answers are kept. */
enum operator_role operator_role_in(const struct scope *scope)
{
    static struct table known;
    if (scope->operator_name == NULL) {
        return OPERATOR_HAS_NO_ROLE;
    }
    const char *const *pattern =
        (const char *const *)table_get(&known, (uintptr_t)scope->operator_name);
    if (pattern == NULL) {
        pattern = pattern_of(scope->operator_name);
        table_put(&known, (uintptr_t)scope->operator_name, (void *)pattern);
    }
    return (enum operator_role)(pattern - PATTERNS);
}
