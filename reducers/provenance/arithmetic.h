/* Which arithmetic made a NaN or an inf, where the operator and its inputs leave no doubt. */
#ifndef GUARD_ARITHMETIC_H
#define GUARD_ARITHMETIC_H

#include "reducers/provenance/version.h"

/* What the scans of an op's inputs showed. */
struct operand_facts {
    bool is_cast;
    bool has_inf;
    bool has_infinite_factor; /* from the host */
    bool last_is_integer;     /* such operands are not scanned, and not counted */
    size_t count;
    uint64_t zeros;
    uint64_t zeros_in_last; /* of the operands, which is a division's divisor */
    uint64_t bad_results;
    uint64_t nan_results;
    uint64_t zero_results;
};

struct operand_facts operand_facts_of(const struct pending_op *pending,
                                      const struct output *output);

/* For an op that was given none of that badness. */
enum arithmetic arithmetic_of(const struct scope *scope, enum badness made,
                              struct operand_facts facts);

#endif
