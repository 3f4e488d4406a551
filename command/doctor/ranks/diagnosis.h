/* Turns the states of all ranks into one verdict, which names causes and not those who waited. */
#ifndef GUARD_DOCTOR_DIAGNOSIS_H
#define GUARD_DOCTOR_DIAGNOSIS_H

#include "command/doctor/probes/probes.h"

struct roll {
    const json_t *states; /* by rank: null, or as in trial.h with is_silent */
    const char *folder;
    int seconds;
    bool was_interrupted;
    bool has_launcher;
    enum stage hindmost; /* the diagnosis works this out */
};

/* Each rank counts once at most. */
struct headcount {
    int absent;
    int silent;
    int failed;
    int ready;
    int done;
};

struct headcount count_heads(const json_t *states);
bool is_present(const json_t *state);
void diagnose_ranks(const struct roll *roll);

#endif
