/* Logs what the guard takes an op to read and write, for GUARD_FOOTPRINTS. */
#ifndef GUARD_FOOTPRINTS_H
#define GUARD_FOOTPRINTS_H

#include "common/model/op.h"

void log_footprint(const struct op *op);

#endif
