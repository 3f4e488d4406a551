/* One rank's spike shows in the gradient norm of all. */
#ifndef GUARD_SHARED_SPIKES_H
#define GUARD_SHARED_SPIKES_H

#include "command/ranks/model.h"

/* Of the spikes of one step, those that know less become echoes of the one that knows most. */
void fold_shared_spikes(struct folder *folder);

#endif
