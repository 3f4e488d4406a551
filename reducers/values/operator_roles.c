#include "reducers/values/operator_roles.h"

#include <fnmatch.h>

static const char *const PATTERNS[] = {
    [OPERATOR_IS_LOSS] = "aten::@(*_loss|*_loss?(2d)_forward|binary_cross_entropy*)",
    [OPERATOR_CHOOSES] = "aten::@(argmax|argmin|max|min|topk|sort|kthvalue|multinomial)",
    [OPERATOR_GIVES_PROBABILITIES] = "aten::_?(masked_)softmax",
    [OPERATOR_UNSCALES] = "aten::_amp_foreach_non_finite_check_and_unscale_",
    [OPERATOR_EXPONENTIATES] = "aten::@(exp|exp2|expm1|cosh)?(_)",
    [OPERATOR_RAISES] = "aten::?(_foreach_)pow?(_)",
    [OPERATOR_DIVIDES] = "aten::?(_foreach_)@(div|reciprocal|rsqrt)?(_)",
};

enum operator_role operator_role_in(const struct scope *scope)
{
    for (enum operator_role role = OPERATOR_IS_LOSS; role < COUNT_OF(PATTERNS); role++) {
        if (scope->operator_name != NULL &&
            fnmatch(PATTERNS[role], scope->operator_name, FNM_EXTMATCH) == 0) {
            return role;
        }
    }
    return OPERATOR_HAS_NO_ROLE;
}
