/* What one "guard run --error-exitcode" found, apart from whatever else its folder holds. */
#ifndef GUARD_OUTCOME_H
#define GUARD_OUTCOME_H

#include "command/commands.h"
#include "command/logs/log_paths.h"
#include "common/results/finding.h"
#include "report/identity.h"
#include "report/log/scoreboard.h"

struct launch {
    struct scoreboard *board;
    struct log_paths earlier_logs;
    char pid_space[IDENTITY_NAME_SIZE];
    uint64_t start_ticks; /* of this process */
};

/* Before the job starts. It adds the launch to the environment. */
struct launch launch_begin(const char *name);

/* STATUS_TROUBLE if no finding fails it but a part of the job went unchecked, which it says. */
enum status launch_outcome(struct launch *launch, enum severity fail_on);

#endif
