/* What an operator does with its arguments, from its public schema and a short list of exceptions.
 */
#ifndef GUARD_SCHEMA_H
#define GUARD_SCHEMA_H

#include "common/launch/operator.h"

enum {
    NO_ARGUMENT = -1
};

struct argument {
    bool is_tensor; /* or a list of them */
    bool is_list;
    enum direction direction;
    int writes_only_with;     /* an argument that must be given, and not be false */
    bool is_index;            /* its values say which elements of the others are used */
    bool is_indexed;          /* if an index is given */
    enum certainty certainty; /* otherwise */
    bool may_only_read;
    bool is_log_sum;
    bool can_skip;
};

struct schema {
    struct operator_kind kind;
    bool always_needs_tensors;
    size_t argument_count;
    struct argument *arguments;
};

/* From text such as "aten::relu_(Tensor(a!) self) -> Tensor(a!)". It is never freed. */
const struct schema *schema_parse(const char *text);

#endif
