/* Finds pairs of accesses to the same bytes, one of them a write, that nothing orders. */
#ifndef GUARD_ORDER_H
#define GUARD_ORDER_H

#include "reducers/order/race.h"
#include "reducers/order/repeats.h"

/* Begins to fetch what checking an access from this address will read. */
void order_prefetch(uint64_t address);

/*
 * Advances the op's stream, checks its accesses against earlier ones and remembers them.
 * Returns a race that the op is in, or NULL.
 */
const struct race *order_check(const struct op *op);

/*
 * The same for allocating or freeing in stream order. A free forgets what came before it, and
 * without a stream it is the host's.
 */
void order_check_lifetime(enum act act, struct range range, struct op_label label,
                          struct stream *stream);

/*
 * Whether a replay that begins now on the stream can race with nothing that came before it. The
 * caller keeps `harmless_work` with the pattern, and starts it at 0.
 */
bool order_allows_repeat(const struct pattern *pattern, const struct stream *stream,
                         uint64_t *harmless_work);

/* For such a replay, once its branches have been joined. Its ops need no order_check. */
void order_put_off_repeat(struct pattern *pattern, struct repeat *repeat);
void order_free_pattern(struct pattern *pattern);

/* Before the memory map changes there. A free that is told below needs no such call. */
void order_note_new_memory(struct range range);

/* A block's accesses may still be running when it is reused, so they stay on record. */
void order_note_block_free(struct range range, uint64_t serial, const struct site *site);

/* The allocator will not reuse the block before this work is over. NULL stands for all work. */
void order_note_block_kept(struct range range, uint64_t serial, const struct clock *work);

/* Forgets the accesses to memory that went back to the driver. */
void order_forget(struct range range);

/* Forgets the accesses that one line made, and counts those that may still be running. */
void order_forget_issued_at(const struct site *site);

/* Before the host passes work that it may not have waited for: counts the accesses in it. */
void order_count_as_dropped(const struct clock *work);

#endif
