/* Decides which of the calls of PyTorch's dispatcher are observed. */
#ifndef GUARD_DISPATCHER_H
#define GUARD_DISPATCHER_H

#include "common/launch/kernel.h"

/* For a launch outside any operator that was observed. */
void dispatcher_note_stray_launch(struct kernel *kernel);

#endif
