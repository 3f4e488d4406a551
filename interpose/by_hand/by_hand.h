/* Serves the requests of guard.h and the Python module. */
#ifndef GUARD_BY_HAND_H
#define GUARD_BY_HAND_H

#include "common/guard.h"

/* guard.h reaches this through the note in by_hand_note.S. */
libguard_entry by_hand_serve;

#endif
