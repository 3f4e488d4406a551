#include "command/causes/stalls.h"

#include <inttypes.h>

#include "command/causes/deaths.h"
#include "command/causes/excuses.h"
#include "command/causes/rank_status.h"
#include "command/ranks/draft.h"

enum {
    REMARK_SIZE = 64
};

static void add_status(struct draft *draft, enum rank_status status, const struct process *process)
{
    json_int_t code = number_field(process->record, "exit_status");
    if (status == RANK_LEFT) {
        text_add(&draft->advice, "Rank %d %s with status %lld before it got there. %s",
                 process->rank, process->state == STATE_EXITED ? "left through _exit" : "exited",
                 (long long)code,
                 code != 0 ? "See its output."
                           : "Look for ranks with different numbers of batches, or a collective "
                             "in a branch that only some take.");
        return;
    }
    if (is_gone_silently(process)) {
        draft_add_memory(draft, process);
    }
    if (process->is_suspended) {
        text_add(&draft->advice, "It is suspended, and goes on with SIGCONT.");
    } else if (process->has_called_exec) {
        text_add(&draft->advice, "It called exec, and is another program now.");
    } else if (status == RANK_BUSY) {
        text_add(&draft->advice, "It had GPU work of its own meanwhile, as in an evaluation.");
    } else if (process->is_held_up) {
        text_add(&draft->advice, "It is waiting in another round itself: the ranks use their "
                                 "communicators, or send and receive, in different orders.");
    } else {
        text_add(&draft->advice, "It was alive meanwhile. Look for what follows its last op: a "
                                 "data loader, a checkpoint, or a branch that only it takes.");
    }
    if (status == RANK_LATE) {
        text_add(&draft->advice, " This is a guess: it may only be slow.");
    }
}

static enum severity severity_for(enum rank_status status, bool is_counted)
{
    if (status == RANK_BUSY) {
        return SEVERITY_NOTE;
    }
    return status != RANK_LATE && is_counted ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static const char *verb_for(enum rank_status status, const member_array *culprits)
{
    if (status > RANK_LATE) {
        return "never arrived";
    }
    if (!is_alive(culprits->items[0]->process)) {
        return "had not yet arrived";
    }
    return culprits->count == 1 ? "has not yet arrived" : "have not yet arrived";
}

static void tell_of_absence(struct folder *folder, const struct absence *absence,
                            const member_array *culprits, enum rank_status status)
{
    struct wait wait = wait_in(absence);
    struct process *first = culprits->items[0]->process;
    bool is_counted = is_fully_counted(culprits);
    struct draft draft;
    draft_begin(&draft, "never-arrived", severity_for(status, is_counted), rank_list_of(culprits));
    text_add_ranks(&draft.message, json_object_get(draft.record, "ranks"));
    text_add(&draft.message, " %s at %s", verb_for(status, culprits),
             absence->row != NULL ? string_field(absence->row->call->record, "op") : "a round");
    if (status <= RANK_LATE && !is_alive(first) && !first->has_called_exec) {
        text_add(&draft.message, " when the job was ended");
    }
    draft_set_round(&draft, absence->joined, absence->is_transfer, absence->sequence,
                    absence->sequence);
    char storage[REMARK_SIZE];
    struct text remark = TEXT_IN(storage);
    if (wait.longest >= SURE_WAIT_MILLISECONDS) {
        text_add(&remark, ", for %" PRId64 " s", wait.longest / MILLISECONDS_PER_SECOND);
    }
    draft_add_call(&draft, "waiting", &absence->waiters, absence->row, storage);
    draft_add_last_op(&draft, first);
    add_status(&draft, status, first);
    if (!is_counted) {
        text_add(&draft.advice, " It may have run the collective in a graph that was not known.");
    }
    draft_publish(&draft, folder, first, culprits->items[0]->device);
}

/* Those of the absent with the most telling status, which it returns. */
static enum rank_status find_culprits(const struct folder *folder, const struct absence *absence,
                                      bool takes_held_up, member_array *culprits)
{
    struct wait wait = wait_in(absence);
    enum rank_status gravest = RANK_UNEXPLAINED;
    culprits->count = 0;
    for (size_t i = 0; i < absence->absent.count; i++) {
        struct member *member = absence->absent.items[i];
        enum rank_status status = rank_status_of(folder, member, absence, &wait);
        if (member->process->is_blamed || (member->process->is_held_up && !takes_held_up)) {
            continue;
        }
        if (status > gravest) {
            gravest = status;
            culprits->count = 0;
        }
        if (status == gravest && status != RANK_UNEXPLAINED) {
            APPEND(*culprits, member);
        }
    }
    return gravest;
}

static void blame(struct folder *folder, const struct absence *absence,
                  const member_array *culprits, enum rank_status status)
{
    process_array processes = {0};
    for (size_t i = 0; i < culprits->count; i++) {
        culprits->items[i]->process->is_blamed = true;
        APPEND(processes, culprits->items[i]->process);
    }
    if (status == RANK_KILLED || status == RANK_MAYBE_KILLED) {
        tell_of_deaths(folder, &processes,
                       status == RANK_KILLED ? SEVERITY_ERROR : SEVERITY_WARNING, absence);
    } else {
        tell_of_absence(folder, absence, culprits, status);
    }
    heap_free(processes.items);
}

/* Tells only of the most telling status in the job, since the lesser ones follow from it. */
static enum rank_status blame_gravest(struct folder *folder, const absence_array *absences,
                                      bool takes_held_up)
{
    member_array culprits = {0};
    enum rank_status gravest = RANK_UNEXPLAINED;
    for (size_t i = 0; i < absences->count; i++) {
        enum rank_status status =
            find_culprits(folder, &absences->items[i], takes_held_up, &culprits);
        gravest = status > gravest ? status : gravest;
    }
    for (size_t i = 0; i < absences->count && gravest != RANK_UNEXPLAINED; i++) {
        const struct absence *absence = &absences->items[i];
        if (find_culprits(folder, absence, takes_held_up, &culprits) == gravest) {
            blame(folder, absence, &culprits, gravest);
        }
    }
    heap_free(culprits.items);
    return gravest;
}

/* A rank that waits for another is absent elsewhere through no fault of its own. */
static void mark_waiters(const struct folder *folder, const struct absence *absence)
{
    member_array culprits = {0};
    bool is_stall = find_culprits(folder, absence, true, &culprits) != RANK_UNEXPLAINED;
    for (size_t i = 0; i < absence->waiters.count && is_stall; i++) {
        struct process *process = absence->waiters.items[i]->process;
        process->is_held_up = true;
        process->state = process->state == STATE_RUNNING ? STATE_WAITING : process->state;
    }
    heap_free(culprits.items);
}

static bool has_live_rank(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (is_alive(job->ranks.items[i])) {
            return true;
        }
    }
    return false;
}

void check_stalls(struct folder *folder, const struct job *job)
{
    for (size_t i = 0; i < job->communicators.count; i++) {
        if (job->communicators.items[i]->has_mismatch) {
            excuse_other_deaths(job);
            return;
        }
    }
    doubt_logs_that_stop_early(job);
    doubt_silence_of_suspended(job);
    excuse_deaths_after_failure(job);
    excuse_deaths_after_signal(job);
    absence_array absences = absences_in(job);
    for (size_t i = 0; i < absences.count; i++) {
        mark_waiters(folder, &absences.items[i]);
    }
    enum rank_status gravest = blame_gravest(folder, &absences, false);
    if (gravest == RANK_UNEXPLAINED) {
        /* If every absent rank is waiting too, they wait for each other. */
        gravest = blame_gravest(folder, &absences, true);
    }
    if (gravest == RANK_MAYBE_KILLED || gravest > RANK_LATE) {
        excuse_other_deaths(job);
    } else if (gravest == RANK_UNEXPLAINED || has_live_rank(job)) {
        check_deaths(folder, job);
    }
    absences_free(&absences);
}
