/* Says which ranks of a job took a request, and why the others did not. */
#ifndef GUARD_CONTROL_OUTCOME_H
#define GUARD_CONTROL_OUTCOME_H

#include "command/control/delivery.h"

enum job_outcome {
    JOB_IS_OVER,
    JOB_TOOK_IT,
    JOB_DID_NOT_ALL_TAKE_IT
};

/* There is a delivery for each of its ranks. It prints nothing for a job that had ended before. */
enum job_outcome print_job_outcome(const struct job *job, const struct delivery *deliveries);

#endif
