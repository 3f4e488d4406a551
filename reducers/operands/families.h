/*
 * What the names of the iterator's kernels tell. Their operators' arguments are not asked for,
 * and one operator runs several of these.
 */
#ifndef GUARD_FAMILIES_H
#define GUARD_FAMILIES_H

#include "common/launch/launch.h"
#include "reducers/operands/iterator_footprint.h"

struct family {
    const char *name_part;
    enum effect effect;
    const char *symbol_part; /* must occur in the whole mangled name too */
    enum iterator_use iterator_use;
    bool has_factor; /* PyTorch divides by a number from the host by multiplying so */
};

/* NULL for a kernel of no known family. */
const struct family *family_of(const struct kernel *kernel);

/* Goes by the kernel's family, or else by the operator, which may be NULL. */
void settle_effect(struct op *op, const struct launch *launch, const struct operator_kind *kind);

#endif
