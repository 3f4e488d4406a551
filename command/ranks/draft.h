/* Builds the findings that only the logs of several ranks together can show. */
#ifndef GUARD_RANKS_DRAFT_H
#define GUARD_RANKS_DRAFT_H

#include "command/ranks/rank_list.h"

/* Its texts are filled in by the caller. It must not be moved once it has begun. */
struct draft {
    json_t *record;
    struct text message;
    struct text where;
    struct text advice;
    char storage[3][FINDING_TEXT_SIZE];
};

/* It takes over the list of the ranks that it blames. */
void draft_begin(struct draft *draft, const char *kind, enum severity severity, json_t *ranks);

/* A peer is given for a transfer. For a block of collectives, `last` differs from `sequence`. */
void draft_set_round(struct draft *draft, const struct joined_communicator *joined,
                     bool is_transfer, uint64_t sequence, uint64_t last);

/* An access for what these ranks called. The row may be NULL, and so may the remark. */
json_t *draft_add_call(struct draft *draft, const char *role, const member_array *members,
                       const struct row *row, const char *remark);

/* An access for the process's last op, and its memory use as a field and in the advice. */
void draft_add_last_op(struct draft *draft, const struct process *process);
void draft_add_memory(struct draft *draft, const struct process *process);

/* The device is -1 if it is not known. */
struct entry *draft_publish(struct draft *draft, struct folder *folder, struct process *process,
                            int device);

/* "3.9 of 4.0 GiB of host memory (the cgroup's limit) ...", from a process's record. */
void text_add_memory(struct text *text, const json_t *process);

bool is_short_of_memory(const struct process *process);

#endif
