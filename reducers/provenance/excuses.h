/* The reasons for which a bad value may be no fault, wherever it has arrived. */
#ifndef GUARD_EXCUSES_H
#define GUARD_EXCUSES_H

#include "reducers/provenance/harm.h"

/* `heard` has a bit for each excuse. The origin remembers the one that applied. */
bool origin_is_excused(struct origin *origin, const struct harm *harm, unsigned heard);

/* Why an origin that has done no harm has done none. */
enum excuse excuse_of(const struct origin *origin);

void excuses_note_loss_scaler(void);
void excuses_note_half_gradient(void);

#endif
