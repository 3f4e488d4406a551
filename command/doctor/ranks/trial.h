/* One rank's part in "guard doctor --nccl": it asks PyTorch which NCCL to use, then runs a probe.
 */
#ifndef GUARD_DOCTOR_TRIAL_H
#define GUARD_DOCTOR_TRIAL_H

#include "command/doctor/checks/checks.h"

struct trial {
    const struct examination *examination;
    struct child child;
    bool is_inquiring;
    bool has_given_id;

    /* The facts of probe_rank, with "host" and, if its NCCL is not PyTorch's, why as "origin". */
    json_t *state;
};

void trial_begin(struct trial *trial, const struct examination *examination);

/* Brings the state up to date. */
void trial_poll(struct trial *trial);

void trial_give_id(struct trial *trial, const char *id);
void trial_end(struct trial *trial, bool all_have_passed);

#endif
