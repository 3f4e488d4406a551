/* Ranks get a request at different moments, so they are told a step that none has reached by then.
 */
#ifndef GUARD_PACE_H
#define GUARD_PACE_H

#include "command/ranks/model.h"

/* For a request that is sent within `delay_ms`. 0 if the job has one rank, or no known steps. */
uint32_t common_step_for(const struct job *job, int64_t delay_ms);

#endif
