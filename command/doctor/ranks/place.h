/* This process's place among the ranks that a launcher has started. */
#ifndef GUARD_DOCTOR_PLACE_H
#define GUARD_DOCTOR_PLACE_H

#include "common/base/support.h"

struct place {
    int rank;
    int size;
    int local_rank;
    bool has_launcher; /* without one, it is the only rank */
    uint64_t launch;   /* the same for all ranks, and for other launches as seldom as can be */
};

/* On failure it says why. */
bool find_place(struct place *place);

#endif
