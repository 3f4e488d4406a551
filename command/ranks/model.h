/* The processes of a folder, joined into communicators and jobs. */
#ifndef GUARD_RANKS_MODEL_H
#define GUARD_RANKS_MODEL_H

#include <signal.h>

#include "command/logs/fields.h"
#include "common/containers/array.h"
#include "common/containers/table.h"
#include "common/model/collective_call.h"
#include "common/model/weight_sample.h"

/* As shells have them, and as a job's own signal handlers usually exit. */
enum {
    STATUS_OF_SIGNALS = 128,
    STATUS_OF_SIGINT = STATUS_OF_SIGNALS + SIGINT,
    STATUS_OF_SIGTERM = STATUS_OF_SIGNALS + SIGTERM
};

/* A place in the job that makes a round. Ranks share them, and they are never freed. */
struct call_site {
    json_t *record;
    enum round_kind kind;
    uint64_t agreement; /* the same for calls of one kind, type and reduction */
    uint32_t element_size;
};

struct row {
    uint64_t sequence;
    uint64_t count;
    uint64_t checksum;
    const struct call_site *call;
    int root;
    uint32_t step;
    uint32_t order; /* in its log, where a later row replaces an earlier one */
    uint8_t flags;
    bool has_checksum;
};

typedef ARRAY_OF(struct row) row_array;

struct block {
    uint64_t first;
    uint64_t last;
    uint32_t calls;
    uint32_t checked;
    uint32_t data;
    struct member *member;
};

/* The transfers with one peer in one direction. */
struct channel_end {
    int peer;
    enum round_kind kind;
    uint64_t count;
};

/* One rank of one communicator. */
struct member {
    struct process *process;
    struct joined_communicator *joined;
    uint32_t number;
    uint64_t id;
    int rank;
    int size;
    int device;
    uint64_t issued;
    uint64_t done;
    bool has_failed;
    row_array collectives; /* by sequence */
    row_array transfers;   /* by peer, kind and sequence */
    ARRAY_OF(struct channel_end) channels;
    ARRAY_OF(struct block) blocks;
};

typedef ARRAY_OF(struct member *) member_array;

/* A communicator, as far as its ranks were guarded. */
struct joined_communicator {
    uint64_t id;
    int size;
    member_array members; /* by rank */
    bool has_mismatch;
};

enum state {
    STATE_UNKNOWN, /* its log does not say how to tell */
    STATE_FINISHED,
    STATE_EXITED,      /* through _exit or exec */
    STATE_INTERRUPTED, /* by Ctrl-C, or by a signal such as a scheduler sends */
    STATE_RUNNING,
    STATE_WAITING,    /* running, but held up by a rank that has not arrived */
    STATE_KILLED,     /* gone without a word */
    STATE_TERMINATED, /* gone after another rank had ended the job */
    STATE_COUNT
};

enum process_role {
    PROCESS_RANK,
    PROCESS_LAUNCHER,
    PROCESS_WORKER,
};

/* The weights of one optimizer. */
struct weights {
    uint64_t layout;
    uint64_t elements;
    uint32_t broadcast_in;
    ARRAY_OF(struct weight_sample) samples; /* by update */
    bool has_drifted;
};

struct process {
    json_t *record; /* as --json prints it */
    char *path;     /* of its log, whose name need not be UTF-8 as the record's must */
    json_t *findings;
    json_t *bad_sends; /* by number */
    member_array members;
    ARRAY_OF(struct weights) weights;
    bool is_sound;
    int64_t log_size;

    int rank;
    int64_t started;
    enum state state;
    enum process_role role;
    struct process *relative; /* of a launcher or a worker */
    struct process *partner;  /* leads to the one that stands for all it has communicators with */
    bool was_stopped_by_guard;
    int fatal_signal; /* 0 unless its log ends with one */
    bool has_called_exec;
    bool is_suspended;
    bool is_only_silent; /* its state is a guess from a log that has stopped */
    bool has_just_fallen_silent;
    bool is_held_up;
    bool is_blamed;
    struct job *job;
};

typedef ARRAY_OF(struct process *) process_array;

/* The processes of one attempt of one launch. */
struct job {
    size_t number;
    int world_size; /* 0 when it is not known */
    process_array ranks;
    struct table by_rank;
    ARRAY_OF(struct joined_communicator *) communicators;
    bool has_ended_on[NSIG]; /* for each signal, whether a rank took it as an order to stop */
};

/* A finding. */
struct entry {
    json_t *record;
    struct process *process;
    struct entry *cause;  /* of an echo */
    struct entry *leader; /* the same finding on another rank, which stands for both */
    struct entry *race;   /* of its own process, which it is folded under */
    bool has_echoes;
    bool is_silenced;
    bool is_withdrawn;     /* other ranks have proved it wrong */
    json_int_t first_echo; /* the sequence number of the first round that brought one */
    size_t position;
};

struct folder {
    process_array processes;
    ARRAY_OF(struct joined_communicator *) communicators;
    ARRAY_OF(struct job *) jobs;
    ARRAY_OF(struct entry *) entries;
    /* How many milliseconds of waiting make a hang, in a job that runs and in one that is over. */
    int64_t running_patience;
    int64_t ended_patience;
};

const char *state_name(enum state state);

/* A field of the process's last pulse. */
int64_t last_seen(const struct process *process, const char *field);

bool is_gone_silently(const struct process *process);
bool is_alive(const struct process *process);
bool was_told_to_stop(const struct process *process);

/* The number of the last stop signal that it got, or 0. */
int last_signal_of(const struct process *process);

/* When it got its last signal, or else when it was last seen. */
int64_t time_of_signal(const struct process *process);

/* If so, it cannot have died of SIGTERM without a word. */
bool logs_signals(const struct process *process);

/* If so, they share a clock. */
bool share_machine(const struct process *a, const struct process *b);

/* False if one of them launched a graph that the guard did not know, which may hold rounds. */
bool is_fully_counted(const member_array *members);

/* Each is NULL if there is none. */
struct member *member_numbered(const struct process *process, int64_t number);
struct member *member_of_rank(const struct joined_communicator *joined, int64_t rank);
struct weights *weights_with_layout(const struct process *process, uint64_t layout);
const struct row *collective_of(const struct member *member, uint64_t sequence);
const struct row *transfer_of(const struct member *member, int peer, enum round_kind kind,
                              uint64_t sequence);

int compare_collectives(const void *a, const void *b);
int compare_transfers(const void *a, const void *b);

struct entry *folder_add_entry(struct folder *folder, json_t *record, struct process *process);
void process_free(struct process *process);
void folder_free(struct folder *folder);

#endif
