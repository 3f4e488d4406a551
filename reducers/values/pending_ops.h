/*
 * Follows NaN and inf from op to op. Ops come in as they are issued, and are judged later, once
 * their scans have landed and their inputs have been judged.
 */
#ifndef GUARD_PENDING_OPS_H
#define GUARD_PENDING_OPS_H

#include "reducers/provenance/version.h"

/* Delivers a scan's result, or NULL if there will be none. */
void version_complete(struct version *version, const struct scan_result *result);

/* Takes the op over, and judges it now or in a later pending_ops_advance. */
void pending_ops_submit(struct pending_op *pending);
void pending_ops_advance(void);

/*
 * Looks only at the ops submitted since it was last called, so it is cheap however many wait.
 * No older op's version may have been completed since the last advance.
 */
void pending_ops_advance_newcomers(void);

/* Judges what is still waiting as if its missing scans had been skipped. */
void pending_ops_flush(void);

#endif
