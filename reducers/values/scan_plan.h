/* Decides what to scan around each op, and ties its outputs to its inputs. */
#ifndef GUARD_SCAN_PLAN_H
#define GUARD_SCAN_PLAN_H

#include "reducers/values/pending_ops.h"

/* Values to scan on the op's stream. Each comes with a reference, and needs a value_complete. */
struct scan_list {
    struct value **values;
    size_t count;
    size_t capacity;
};

static inline void scan_list_add(struct scan_list *scans, struct value *value)
{
    scans->values =
        heap_make_room(scans->values, scans->count, &scans->capacity, sizeof(struct value *));
    scans->values[scans->count++] = value;
}

/* Before the op is issued: asks for scans of inputs whose contents are not known. */
void values_prepare(const struct op *op, struct scan_list *scans);

/* Whether it surely leaves its inputs as they were, so that they can be scanned with its outputs.
 */
bool values_can_prepare_late(const struct op *op);

/* Once it has been issued: asks for scans of its outputs. */
void values_commit(const struct op *op, struct scan_list *scans);

/* Says that what the view holds now is a weight. It changes no verdict. */
void values_mark_weight(const struct view *view);

/* For work that may have written anywhere, such as a graph replay. */
void values_note_unseen_work(void);

#endif
