/* Which value each range of memory holds, as of the last op issued. */
#ifndef GUARD_SHADOW_MAP_H
#define GUARD_SHADOW_MAP_H

#include "reducers/values/pending_ops.h"

/* Begins to fetch what a search from this address will read. */
void contents_prefetch(uint64_t address);

/* Puts a value over what was in its view. */
void contents_store(struct value *value);
void contents_erase(const struct view *view);
void contents_erase_all(void);

/* After work that may have written anywhere, no earlier result can be trusted. */
void contents_distrust_all(const struct op *writer_if_known);

/* The last such work. Its label has no name unless it was an op. */
const struct maker *contents_last_unseen_writer(void);

/* Adds the values in the view to the link's inputs, and notes any bytes that have none. */
void contents_gather(struct link *link, const struct access *access);

/* What some operands hold, as far as an op that is not scanned needs to know. */
struct glance {
    uint32_t step; /* the op's */
    bool has_values;
    bool has_only_weights;
    bool follows_fp16_gradients;
    bool needs_judging;
};

/* Takes in the values that contents_gather would add. */
void contents_glance(const struct access *access, struct glance *glance);

/*
 * Stores an unmeasured value with no blame over the access's view, and returns it without a
 * reference. It may be the old one, so the caller must set its maker and its other flags.
 */
struct value *contents_renew(const struct access *access);

/* Whether scans in this type account for every byte of the view. */
bool contents_are_measured(const struct view *view, enum dtype dtype);

/* If scans of one type once accounted for the view but are no longer trusted, that type. */
enum dtype contents_distrusted_type(const struct view *view);

/* Whether many strided values lie across the view, and if so the range that they span. */
bool contents_are_crowded(const struct view *view, struct range *crowd);

void contents_mark_weight(const struct view *view);
bool contents_are_weights(const struct view *view);

/* The measured value of exactly this view, if nothing has been stored over it since. */
struct value *contents_exactly(const struct view *view);

#endif
