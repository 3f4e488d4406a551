/* What it means for a bad value to meet one of PyTorch's operators, by its public name. */
#ifndef GUARD_OPERATOR_ROLES_H
#define GUARD_OPERATOR_ROLES_H

#include "common/model/scope.h"

enum operator_role {
    OPERATOR_HAS_NO_ROLE,
    OPERATOR_IS_LOSS,
    OPERATOR_CHOOSES, /* among its input's elements, by their order */
    OPERATOR_GIVES_PROBABILITIES,
    OPERATOR_UNSCALES, /* gradients, for a loss scaler */
    OPERATOR_TAKES_LOGARITHM,
    OPERATOR_EXPONENTIATES,
    OPERATOR_RAISES, /* to a power, which may be negative */
    OPERATOR_DIVIDES,
};

enum operator_role operator_role_in(const struct scope *scope);

#endif
