/* What became of a rank that is absent from a round. */
#ifndef GUARD_RANKS_RANK_STATUS_H
#define GUARD_RANKS_RANK_STATUS_H

#include "command/causes/absences.h"

/* In the order of how much each explains. */
enum rank_status {
    RANK_UNEXPLAINED,
    RANK_BUSY, /* with GPU work of its own */
    RANK_MAYBE_KILLED,
    RANK_LATE,
    RANK_HUNG,
    RANK_LEFT,
    RANK_KILLED,
};

/* What the ranks that did arrive have been through. Waits are by each one's own clock. */
struct wait {
    int64_t longest;
    int64_t shortest;
    const struct process *most_patient;
    bool is_at_one_point;
    bool has_live_waiter;
    bool has_lost_contact;
    bool has_told_waiter;  /* to stop */
    bool has_ended_waiter; /* of its own accord */
    bool has_failed_waiter;
};

struct wait wait_in(const struct absence *absence);

enum rank_status rank_status_of(const struct folder *folder, const struct member *member,
                                const struct absence *absence, const struct wait *wait);

#endif
