/* The part of identity.h that reads the environment. The guard command uses it too. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "report/identity.h"

/* The innermost launcher comes first: torchrun and mpirun both run under srun. */
static const struct launcher {
    const char *rank;
    const char *world_size;
    const char *local_rank;
} LAUNCHERS[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

static int number_in(const char *variable)
{
    const char *value = getenv(variable);
    char *end = NULL;
    long number = value != NULL ? strtol(value, &end, DECIMAL) : IDENTITY_UNKNOWN;
    bool is_sound = number >= 0 && number <= INT_MAX && end != value && *end == '\0';
    return is_sound ? (int)number : IDENTITY_UNKNOWN;
}

static int count_in(const char *variable)
{
    int number = number_in(variable);
    return number > 0 ? number : 0;
}

/* A batch script is task 0 of its allocation's tasks, whether or not it starts the others. */
static int size_under_slurm(int rank, int tasks)
{
    int step_tasks = number_in("SLURM_STEP_NUM_TASKS");
    if (step_tasks > 0) {
        return step_tasks;
    }
    bool is_batch_script =
        rank == 0 && getenv("SLURM_JOB_ID") != NULL && number_in("SLURM_STEP_ID") < 0;
    return is_batch_script ? IDENTITY_UNKNOWN : tasks;
}

static void read_rank(struct identity *identity)
{
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS); i++) {
        const struct launcher *launcher = &LAUNCHERS[i];
        int rank = number_in(launcher->rank);
        if (rank == IDENTITY_UNKNOWN) {
            continue;
        }
        int size = number_in(launcher->world_size);
        if (strcmp(launcher->rank, "SLURM_PROCID") == 0) {
            size = size_under_slurm(rank, size);
        }
        identity->rank_source = launcher->rank;
        identity->rank = rank;
        identity->world_size = size > rank ? size : IDENTITY_UNKNOWN;
        identity->local_rank = number_in(launcher->local_rank);
        return;
    }
}

/* torchrun's variable, or else DeepSpeed's. */
static int read_local_size(void)
{
    int size = number_in("LOCAL_WORLD_SIZE");
    return size != IDENTITY_UNKNOWN ? size : number_in("LOCAL_SIZE");
}

static void read_launch_id(struct identity *identity)
{
    static const char *const PARTS[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE",
                                        "TORCHELASTIC_RUN_ID"};
    struct text text = TEXT_IN(identity->launch_id);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        const char *part = getenv(PARTS[i]);
        /* "none" is what torchrun calls a run that was given no name. */
        if (part != NULL && part[0] != '\0' && strcmp(part, "none") != 0) {
            text_add(&text, "%s%s", text.length > 0 ? "." : "", part);
        }
    }
}

/* A task that spawns a process for each GPU hands them all its own number. */
static bool is_outgrown(const struct identity *identity, struct membership largest)
{
    if (identity->rank_source == NULL) {
        return largest.size > 0;
    }
    int size = identity->world_size;
    if (size == IDENTITY_UNKNOWN && identity->rank == 0 && getenv("SLURM_JOB_ID") != NULL) {
        size = 1;
    }
    return strcmp(identity->rank_source, "RANK") != 0 && size > 0 && largest.size > size;
}

struct identity identity_now(struct membership largest)
{
    struct identity identity = {
        .world_size = IDENTITY_UNKNOWN,
        .local_rank = IDENTITY_UNKNOWN,
        .local_size = read_local_size(),
        .requeues = count_in("SLURM_RESTART_COUNT"),
        .restarts = count_in("TORCHELASTIC_RESTART_COUNT"),
        .master_port = number_in("MASTER_PORT"),
    };
    read_rank(&identity);
    read_launch_id(&identity);
    if (is_outgrown(&identity, largest)) {
        identity.rank_source = RANK_FROM_COMMUNICATOR;
        identity.rank = largest.rank;
        identity.world_size = largest.size;
        identity.local_rank = IDENTITY_UNKNOWN;
    }
    return identity;
}

bool identities_are_equal(const struct identity *a, const struct identity *b)
{
    return a->rank_source == b->rank_source && a->rank == b->rank &&
           a->world_size == b->world_size && a->local_rank == b->local_rank &&
           a->requeues == b->requeues && a->restarts == b->restarts &&
           a->master_port == b->master_port && strcmp(a->launch_id, b->launch_id) == 0;
}
