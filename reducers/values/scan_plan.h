/* Decides what to scan around each op, and ties its outputs to its inputs. */
#ifndef GUARD_SCAN_PLAN_H
#define GUARD_SCAN_PLAN_H

#include "reducers/values/pending_ops.h"

/* Versions to scan on the op's stream. Each holds a reference, and needs version_complete.
 */
struct scan_list {
    struct version **versions;
    size_t count;
    size_t capacity;
};

static inline void scan_list_add(struct scan_list *scans, struct version *version)
{
    scans->versions =
        heap_make_room(scans->versions, scans->count, &scans->capacity, sizeof(struct version *));
    scans->versions[scans->count++] = version;
}

/* Before the op is issued: asks for scans of inputs whose contents are not known. */
void plan_input_scans(const struct op *op, struct scan_list *scans);

/* Whether it surely leaves its inputs as they were, so that they can be scanned with its outputs.
 */
bool input_scans_can_wait(const struct op *op);

/* Once it has been issued: asks for scans of its outputs. */
void plan_output_scans(const struct op *op, struct scan_list *scans);

/* For a version that the caller has made of an op's output. */
void plan_scan_of(struct version *version, const struct op *op, const struct access *access,
                  struct scan_list *scans);

/* Says that what the view holds now is a weight. It changes no verdict. */
void plan_note_weight(const struct view *view);

/* For work that may have written anywhere, such as a graph replay. */
void plan_note_unseen_work(void);

#endif
