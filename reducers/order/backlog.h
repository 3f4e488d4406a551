/*
 * Accesses that could race with nothing when they were made, since each came after all earlier
 * work. They wait here in order. The host mostly passes them before anything could race with them,
 * and then they never have to be indexed.
 */
#ifndef GUARD_BACKLOG_H
#define GUARD_BACKLOG_H

#include "reducers/order/issued_ops.h"
#include "reducers/order/race.h"

/* An allocator's block that was freed while accesses to it may have been running. */
struct block_free {
    struct range range;
    uint64_t serial;
    const struct site *site;
    uint64_t answers_before; /* to queries */
};

/* The accesses that are added next are this op's. */
void backlog_add_op(const struct op *op, struct moment moment);

/* Its label and is_copy are not read. */
void backlog_add_access(const struct race_side *side);
void backlog_add_free(struct block_free freed);

void backlog_list_ops(issued_op_array *list);
bool backlog_is_empty(void);
bool backlog_is_full(void);

/* Hands on the accesses that the host has not passed, oldest first, and then the frees. */
void backlog_empty(void (*take_access)(const struct race_side *, struct moment),
                   void (*take_free)(struct block_free));

#endif
