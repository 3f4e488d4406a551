/*
 * The ops that have left the backlog, or never were in it, and that the host has not waited for.
 * The history of accesses will not do for that: it drops those that later ones supersede.
 */
#ifndef GUARD_ISSUED_OPS_H
#define GUARD_ISSUED_OPS_H

#include "common/containers/array.h"
#include "common/model/stream.h"

struct issued_op {
    struct op_label label;
    struct moment moment;
    uint64_t index;
    bool runs_kernels;
    bool is_copy;
    uint32_t access_count; /* in the backlog */
};

typedef ARRAY_OF(struct issued_op) issued_op_array;

static inline struct issued_op issued_op_of(const struct op *op, struct moment moment)
{
    return (struct issued_op){label_of(op), moment, op->index, op->runs_kernels, op->is_copy, 0};
}

/* Even a query proves that, though it orders nothing. */
bool is_known_to_be_over(struct moment moment);

void issued_ops_add(struct issued_op op);
void issued_ops_note_dropped(struct moment moment);

/* Appends them, with some that are over by now. */
void issued_ops_list(issued_op_array *list);

/* Whether one that may still be running was dropped to bound memory. */
bool issued_ops_are_incomplete(void);

#endif
