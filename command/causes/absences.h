/* Rounds that some ranks have issued and others have not, as any running job has. */
#ifndef GUARD_RANKS_ABSENCES_H
#define GUARD_RANKS_ABSENCES_H

#include "command/ranks/model.h"

struct absence {
    const struct joined_communicator *joined;
    uint64_t sequence;
    bool is_transfer;
    bool is_log_behind;    /* the absent ranks took part in rounds that their logs lack */
    const struct row *row; /* a waiter's, or NULL */
    member_array absent;
    member_array waiters;
};

typedef ARRAY_OF(struct absence) absence_array;

/* The last collective that it has completed and that no rank can have missed, or 0. */
uint64_t last_met_by_all(const struct member *member);

absence_array absences_in(const struct job *job);
void absences_free(absence_array *absences);

#endif
