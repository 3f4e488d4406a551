/* Which version each range of memory holds, as of the last op issued. */
#ifndef GUARD_SHADOW_MAP_H
#define GUARD_SHADOW_MAP_H

#include "reducers/values/pending_ops.h"

/* Begins to fetch what a search from this address will read. */
void shadow_prefetch(uint64_t address);

/* Puts a version over what was in its view. */
void shadow_store(struct version *version);
void shadow_erase(const struct view *view);
void shadow_erase_all(void);

/* After work that may have written anywhere, no earlier result can be trusted. */
void shadow_distrust_all(const struct op *writer_if_known);

/* The last such work. Its label has no name unless it was an op. */
const struct producer *shadow_last_unseen_writer(void);

/* Adds the versions in the view to the op's inputs, in the dataflow too, and notes any bytes that
 * have none. */
void shadow_gather(struct pending_op *pending, const struct access *access);

/* What some operands hold, as far as an op that is not scanned needs to know. */
struct glance {
    uint32_t step; /* the op's */
    bool has_values;
    bool has_only_weights;
    bool follows_fp16_gradients;
    bool needs_judging;
};

/* Takes in the versions that shadow_gather would add. */
void shadow_glance(const struct access *access, struct glance *glance);

/*
 * Stores an unmeasured version with no blame over the access's view, and returns it without a
 * reference. It may be the old one, so the caller must set its producer and its other flags.
 */
struct version *shadow_renew(const struct access *access);

/* Whether scans in this type account for every byte of the view. */
bool shadow_is_measured(const struct view *view, enum dtype dtype);

/* If scans of one type once accounted for the view but are no longer trusted, that type. */
enum dtype shadow_distrusted_type(const struct view *view);

/* Whether many strided versions lie across the view, and if so the range that they span. */
bool shadow_is_crowded(const struct view *view, struct range *crowd);

void shadow_mark_weight(const struct view *view);
bool shadow_holds_weights(const struct view *view);

/* The measured version of exactly this view, if nothing has been stored over it since. */
struct version *shadow_exactly(const struct view *view);

/* The one version that lies in the view, or NULL. */
const struct version *shadow_sole_version(const struct view *view);

#endif
