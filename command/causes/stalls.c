#include "command/causes/stalls.h"

#include <inttypes.h>

#include "command/causes/deaths.h"
#include "command/causes/excuses.h"
#include "command/causes/rank_status.h"
#include "command/ranks/draft.h"

enum {
    MILLISECONDS_PER_SECOND = 1000,
    REMARK_SIZE = 64
};

static void add_fate(struct draft *draft, enum fate fate, const struct process *process)
{
    json_int_t status = number_field(process->record, "exit_status");
    if (fate == FATE_LEFT) {
        text_add(&draft->advice, "Rank %d %s with status %lld before it got there. %s",
                 process->rank, process->state == STATE_EXITED ? "left through _exit" : "exited",
                 (long long)status,
                 status != 0 ? "See its output."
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
    } else if (fate == FATE_BUSY) {
        text_add(&draft->advice, "It had GPU work of its own meanwhile, as in an evaluation.");
    } else if (process->is_held_up) {
        text_add(&draft->advice, "It is waiting in another round itself: the ranks use their "
                                 "communicators, or send and receive, in different orders.");
    } else {
        text_add(&draft->advice, "It was alive meanwhile. Look for what follows its last op: a "
                                 "data loader, a checkpoint, or a branch that only it takes.");
    }
    if (fate == FATE_LATE) {
        text_add(&draft->advice, " This is a guess: it may only be slow.");
    }
}

static enum severity severity_for(enum fate fate, bool is_counted)
{
    if (fate == FATE_BUSY) {
        return SEVERITY_NOTE;
    }
    return fate != FATE_LATE && is_counted ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static const char *verb_for(enum fate fate, const member_array *culprits)
{
    if (fate > FATE_LATE) {
        return "never arrived";
    }
    if (!is_alive(culprits->items[0]->process)) {
        return "had not yet arrived";
    }
    return culprits->count == 1 ? "has not yet arrived" : "have not yet arrived";
}

static void tell_of_absence(struct folder *folder, const struct absence *absence,
                            const member_array *culprits, enum fate fate)
{
    struct wait wait = wait_in(absence);
    struct process *first = culprits->items[0]->process;
    bool is_counted = is_fully_counted(culprits);
    struct draft draft;
    draft_begin(&draft, "never-arrived", severity_for(fate, is_counted), rank_list_of(culprits));
    text_add_ranks(&draft.message, json_object_get(draft.record, "ranks"));
    text_add(&draft.message, " %s at %s", verb_for(fate, culprits),
             absence->row != NULL ? string_field(absence->row->call->record, "op") : "a round");
    if (fate <= FATE_LATE && !is_alive(first) && !first->has_called_exec) {
        text_add(&draft.message, " when the job was ended");
    }
    draft_set_round(&draft, absence->team, absence->is_transfer, absence->sequence,
                    absence->sequence);
    char storage[REMARK_SIZE];
    struct text remark = TEXT_IN(storage);
    if (wait.longest >= SURE_WAIT_MILLISECONDS) {
        text_add(&remark, ", for %" PRId64 " s", wait.longest / MILLISECONDS_PER_SECOND);
    }
    draft_add_call(&draft, "waiting", &absence->waiters, absence->row, storage);
    draft_add_last_op(&draft, first);
    add_fate(&draft, fate, first);
    if (!is_counted) {
        text_add(&draft.advice, " It may have run the collective in a graph that was not known.");
    }
    draft_publish(&draft, folder, first, culprits->items[0]->device);
}

/* Those of the absent with the most telling fate, which it returns. */
static enum fate find_culprits(const struct folder *folder, const struct absence *absence,
                               bool takes_held_up, member_array *culprits)
{
    struct wait wait = wait_in(absence);
    enum fate gravest = FATE_NONE;
    culprits->count = 0;
    for (size_t i = 0; i < absence->absent.count; i++) {
        struct member *member = absence->absent.items[i];
        enum fate fate = fate_of(folder, member, absence, &wait);
        if (member->process->is_blamed || (member->process->is_held_up && !takes_held_up)) {
            continue;
        }
        if (fate > gravest) {
            gravest = fate;
            culprits->count = 0;
        }
        if (fate == gravest && fate != FATE_NONE) {
            APPEND(*culprits, member);
        }
    }
    return gravest;
}

static void blame(struct folder *folder, const struct absence *absence,
                  const member_array *culprits, enum fate fate)
{
    process_array processes = {0};
    for (size_t i = 0; i < culprits->count; i++) {
        culprits->items[i]->process->is_blamed = true;
        APPEND(processes, culprits->items[i]->process);
    }
    if (fate == FATE_KILLED || fate == FATE_MAYBE_KILLED) {
        tell_of_deaths(folder, &processes, fate == FATE_KILLED ? SEVERITY_ERROR : SEVERITY_WARNING,
                       absence);
    } else {
        tell_of_absence(folder, absence, culprits, fate);
    }
    heap_free(processes.items);
}

/* Tells only of the most telling fate in the job, since the lesser ones follow from it. */
static enum fate blame_gravest(struct folder *folder, const absence_array *absences,
                               bool takes_held_up)
{
    member_array culprits = {0};
    enum fate gravest = FATE_NONE;
    for (size_t i = 0; i < absences->count; i++) {
        enum fate fate = find_culprits(folder, &absences->items[i], takes_held_up, &culprits);
        gravest = fate > gravest ? fate : gravest;
    }
    for (size_t i = 0; i < absences->count && gravest != FATE_NONE; i++) {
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
    bool is_stall = find_culprits(folder, absence, true, &culprits) != FATE_NONE;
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
    for (size_t i = 0; i < job->teams.count; i++) {
        if (job->teams.items[i]->has_mismatch) {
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
    enum fate gravest = blame_gravest(folder, &absences, false);
    if (gravest == FATE_NONE) {
        /* If every absent rank is waiting too, they wait for each other. */
        gravest = blame_gravest(folder, &absences, true);
    }
    if (gravest == FATE_MAYBE_KILLED || gravest > FATE_LATE) {
        excuse_other_deaths(job);
    } else if (gravest == FATE_NONE || has_live_rank(job)) {
        check_deaths(folder, job);
    }
    absences_free(&absences);
}
