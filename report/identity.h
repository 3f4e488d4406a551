/* Which rank of which job this process is, as its launcher's variables say. */
#ifndef GUARD_IDENTITY_H
#define GUARD_IDENTITY_H

#include "common/base/text.h"

enum {
    IDENTITY_UNKNOWN = -1,
    IDENTITY_NAME_SIZE = 128
};

#define RANK_FROM_COMMUNICATOR "communicator"

struct identity {
    const char *rank_source; /* a variable's name or the above; NULL: the rank is 0 by default */
    int rank;
    int world_size;
    int local_rank;
    int local_size; /* known only under a launcher that runs on each node */
    int requeues;
    int restarts;
    int master_port;
    char launch_id[IDENTITY_NAME_SIZE];
};

/* A process's place in a communicator. A size of 0 stands for none. */
struct membership {
    int rank;
    int size;
};

/* Only on a thread of the job's: on the guard's own, getenv would race with the job's setenv. */
struct identity identity_now(struct membership largest);

bool identities_are_equal(const struct identity *a, const struct identity *b);

/* These add fields to a record. */
void identity_add_fields(struct text *line, const struct identity *identity);
void identity_add_ancestry(struct text *line);
void identity_add_launch(struct text *line);

/* Logs the GPUs that have come into use since the last call. */
void identity_log_gpus(void);

#endif
