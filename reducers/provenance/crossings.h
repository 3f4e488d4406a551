/*
 * A bad value that watch mode has seen on its way from one block of the model to the next. It
 * raises the alert. If no error follows it is a note, unless the job fails at once.
 */
#ifndef GUARD_CROSSINGS_H
#define GUARD_CROSSINGS_H

#include "reducers/provenance/origin.h"
#include "reducers/provenance/placement.h"

/* Once the node's result has been noted, whatever it is. */
void crossings_note(uint64_t node);

/* An error has been reported, which most likely tells of the same value. */
void crossings_note_error(void);
void crossings_flush(void);

/* An origin as a finding is to tell of it. It borrows from the true one. */
struct placed_origin {
    struct origin origin; /* with the likeliest op, and the first bad tensor */
    struct placement placement;
};

/* NULL unless it was only first seen, and more is known. Valid until the next call. */
const struct placed_origin *place_origin(const struct origin *origin);

#endif
