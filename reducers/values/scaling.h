/* Follows a loss scaler. Skipping a step now and then is its job; skipping every step is a fault.
 */
#ifndef GUARD_SCALING_H
#define GUARD_SCALING_H

#include "common/model/event.h"
#include "reducers/provenance/verdicts.h"

/* A bad value from this origin, which may be NULL, has been through an op. */
void scaling_note_bad_value(struct origin *origin, struct value_path *path,
                            const struct op_label *op);

void scaling_note_step(struct scaler_step step, const struct op_label *op);

/* For a scaler that keeps its state on the device: the inputs are the scale, then found-inf flags.
 */
void scaling_note_step_from(const struct pending_op *pending);

/* Lets go of the origins that it holds. */
void scaling_flush(void);

#endif
