/*
 * "guard doctor --nccl". Ranks meet in a shared folder: srun and mpirun name no master, torchrun's
 * store holds the master's port, and a folder still works when rank 0 is the one that is missing.
 *
 * Each rank posts its state under a random token. The leader's note names a round, and lists the
 * tokens that it has heard. The leader believes only states that repeat its round, and a rank
 * believes only a leader that lists its token, so what a killed try left behind misleads nobody,
 * and no clocks are compared. Rank 0 leads. If it gives no verdict in time, any rank takes over,
 * and the last to post stays the leader.
 */
#ifndef GUARD_DOCTOR_MEETING_H
#define GUARD_DOCTOR_MEETING_H

#include "command/doctor/checks/checks.h"

/* One rank prints the verdict, and all return its exit status. */
int examine_ranks(const struct examination *examination, const char *folder);

#endif
