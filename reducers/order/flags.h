/* Signs that the job orders work by a flag in memory, which a kernel or the host spins on. */
#ifndef GUARD_FLAGS_H
#define GUARD_FLAGS_H

#include "reducers/order/pairs.h"

/* Whether a kernel may be waiting, by this access, for a flag to be raised. */
bool access_may_spin(const struct access *access);
bool op_may_use_flag(const struct op *op);

/* These follow the order check. Only copies and ops of inferred footprint need to be told. */
void flags_note_op(const struct op *op);
void flags_note_word_written(const struct stream *stream);

/* Two accesses that nothing orders, even if neither is known to write. */
void flags_note_pair(const struct pair *pair);

/* Whether a flag that was raised after that moment may have been seen by the host. */
bool host_may_have_seen_flag(struct moment moment);
bool kernel_may_have_seen_flag(struct moment moment, const struct stream *stream);

#endif
