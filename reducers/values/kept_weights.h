/*
 * Watch mode counts on the next loss to show bad weights. None may follow for those that the job
 * saves or is done with, so they get a last look. What is never scanned is counted.
 */
#ifndef GUARD_KEPT_WEIGHTS_H
#define GUARD_KEPT_WEIGHTS_H

#include "common/model/op.h"

/* After an optimizer's mark has had its scans planned. */
void kept_weights_note_update(const struct op *mark);

/*
 * Takes the weights that are due for a look ahead of the op: those that it copies whole to the
 * host, or all of its stream's if it is a mark of SINK_KEPT_WEIGHTS. Each mark that is made of them
 * goes to `check`.
 */
void kept_weights_look_before(const struct op *op, void (*check)(const struct op *mark));

#endif
