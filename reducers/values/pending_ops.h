/*
 * Follows NaN and inf from op to op. Ops come in as they are issued, and are judged later, once
 * their scans have landed and their inputs have been judged.
 */
#ifndef GUARD_PENDING_OPS_H
#define GUARD_PENDING_OPS_H

#include "reducers/provenance/version.h"

/* Delivers a scan's result, or NULL if there will be none. */
void value_complete(struct value *value, const struct scan_result *result);

/* Takes the link over, and judges it now or in a later lineage_advance. */
void lineage_submit(struct link *link);
void lineage_advance(void);

/*
 * Looks only at the links submitted since it was last called, so it is cheap however many wait.
 * No older link's value may have been completed since the last advance.
 */
void lineage_advance_newcomers(void);

/* Judges what is still waiting as if its missing scans had been skipped. */
void lineage_flush(void);

#endif
