/*
 * Gathers the loss and the gradient norm of each update. That is over when the next has a reading
 * and its loss scale is known. Then it goes to the check for spikes, the log and the vitals.
 */
#ifndef GUARD_VALUES_GAUGES_H
#define GUARD_VALUES_GAUGES_H

#include "reducers/values/op_ranges.h"

/* Any op or mark, once it has been judged. */
void gauges_note_op(const struct pending_op *pending);

void gauges_note_crossing(struct crossing crossing);
void gauges_note_gradient_norm(double norm, const struct op_label *op);
void gauges_note_loss_scale(double scale, uint32_t step);

/* Takes every update to be over. */
void gauges_flush(void);

#endif
