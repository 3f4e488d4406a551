#include "command/causes/excuses.h"

#include "command/causes/deaths.h"
#include "command/ranks/draft.h"

enum {
    /* A rank that ends later after a signal has ended for some other reason. */
    LONGEST_SAVE_MILLISECONDS = 600 * 1000
};

bool has_lost_contact(const struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        if (process->members.items[i]->has_failed) {
            return true;
        }
    }
    return false;
}

/* One that has met all ranks in a later round than any other has, and was not stuck afterwards. */
static const struct member *furthest_of(const struct joined_communicator *joined, uint64_t *met)
{
    const struct member *furthest = NULL;
    *met = 0;
    for (size_t i = 0; i < joined->members.count; i++) {
        const struct member *member = joined->members.items[i];
        const struct process *process = member->process;
        bool has_succeeded =
            process->state == STATE_FINISHED && number_field(process->record, "exit_status") == 0;
        bool is_working = last_seen(process, "quiet_ms") < SURE_WAIT_MILLISECONDS;
        uint64_t own = last_met_by_all(member);
        if (own > *met && (has_succeeded || is_working) && !has_lost_contact(process)) {
            *met = own;
            furthest = member;
        }
    }
    return furthest;
}

void doubt_logs_that_stop_early(const struct job *job)
{
    for (size_t i = 0; i < job->communicators.count; i++) {
        const struct joined_communicator *joined = job->communicators.items[i];
        uint64_t met = 0;
        const struct member *furthest = furthest_of(joined, &met);
        for (size_t j = 0; furthest != NULL && j < joined->members.count; j++) {
            const struct member *member = joined->members.items[j];
            struct process *process = member->process;
            int64_t last_work =
                last_seen(furthest->process, "time_ms") - last_seen(furthest->process, "quiet_ms");
            if (process->state == STATE_KILLED && member->issued < met &&
                !is_short_of_memory(process) &&
                last_seen(process, "time_ms") + OUTLIVING_MILLISECONDS < last_work) {
                process->state = STATE_UNKNOWN;
            }
        }
    }
}

/* The kernel counts its kills in the cgroup, where a survivor on the same machine sees them. */
bool has_seen_kill_of(const struct process *other, const struct process *victim)
{
    return last_seen(other, "oom_kills") > last_seen(victim, "oom_kills") &&
           last_seen(other, "host_limit") == last_seen(victim, "host_limit") &&
           share_machine(other, victim);
}

bool was_killed_for_memory(const struct process *victim)
{
    const process_array *ranks = &victim->job->ranks;
    for (size_t i = 0; i < ranks->count; i++) {
        if (has_seen_kill_of(ranks->items[i], victim)) {
            return true;
        }
    }
    return false;
}

void doubt_silence_of_suspended(const struct job *job)
{
    bool is_suspended = false;
    for (size_t i = 0; i < job->ranks.count; i++) {
        is_suspended |= job->ranks.items[i]->is_suspended;
    }
    for (size_t i = 0; is_suspended && i < job->ranks.count; i++) {
        struct process *process = job->ranks.items[i];
        if (process->state == STATE_KILLED && process->is_only_silent) {
            process->state = STATE_UNKNOWN;
        }
    }
}

/* The SIGKILL that ends a grace period spares no rank. */
static bool has_outlived_a_kill(const struct process *process)
{
    const process_array *ranks = &process->job->ranks;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct process *other = ranks->items[i];
        if (other->state == STATE_KILLED &&
            last_seen(other, "time_ms") + OUTLIVING_MILLISECONDS < last_seen(process, "time_ms")) {
            return true;
        }
    }
    return false;
}

static bool has_ended_on_signal(const struct process *process)
{
    bool has_ended = process->state == STATE_FINISHED || process->state == STATE_EXITED ||
                     process->state == STATE_INTERRUPTED;
    return has_ended && last_signal_of(process) != 0 && !has_lost_contact(process) &&
           last_seen(process, "time_ms") - time_of_signal(process) < LONGEST_SAVE_MILLISECONDS &&
           !has_outlived_a_kill(process);
}

void find_orders_to_stop(struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct process *process = job->ranks.items[i];
        bool *has_ended = &job->has_ended_on[last_signal_of(process)];
        *has_ended = *has_ended || has_ended_on_signal(process);
    }
}

/* SIGKILL follows a stop signal for those that take too long, or that ignore it. */
void excuse_deaths_after_signal(const struct job *job)
{
    int64_t first_told = INT64_MAX;
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct process *process = job->ranks.items[i];
        if (was_told_to_stop(process) && last_seen(process, "signal") != 0) {
            first_told = (int64_t)min_u64(first_told, time_of_signal(process));
        }
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct process *process = job->ranks.items[i];
        if (process->state == STATE_KILLED && last_seen(process, "time_ms") >= first_told &&
            !(is_short_of_memory(process) && was_killed_for_memory(process))) {
            process->state = STATE_INTERRUPTED;
        }
    }
}

/* A launcher's SIGTERM follows a failure, and is none itself. */
static const struct process *first_to_fail(const process_array *ranks)
{
    const struct process *first = NULL;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct process *process = ranks->items[i];
        json_int_t status = number_field(process->record, "exit_status");
        bool has_obeyed = was_told_to_stop(process) && status != STATUS_OF_SIGINT;
        bool has_failed = status != 0 && !has_obeyed && !has_lost_contact(process);
        if ((process->was_stopped_by_guard || has_failed) &&
            (first == NULL || last_seen(process, "time_ms") < last_seen(first, "time_ms"))) {
            first = process;
        }
    }
    return first;
}

static bool may_have_caused(const struct process *dead, const struct process *failed)
{
    bool is_earlier =
        last_seen(dead, "time_ms") + OUTLIVING_MILLISECONDS < last_seen(failed, "time_ms");
    if (!share_machine(dead, failed)) {
        /* The clocks may be apart, but a rank that fails for want of another waits first. */
        bool has_waited = last_seen(failed, "quiet_ms") >= OUTLIVING_MILLISECONDS;
        return is_short_of_memory(dead) || (is_earlier && has_waited);
    }
    bool counts_kills =
        strcmp(string_field(json_object_get(dead->record, "last_seen"), "limit_of"), "cgroup") == 0;
    return is_earlier || (counts_kills ? has_seen_kill_of(failed, dead) : is_short_of_memory(dead));
}

void excuse_deaths_after_failure(const struct job *job)
{
    const struct process *failed = first_to_fail(&job->ranks);
    for (size_t i = 0; failed != NULL && i < job->ranks.count; i++) {
        struct process *process = job->ranks.items[i];
        if (process->state == STATE_KILLED && !may_have_caused(process, failed)) {
            process->state = STATE_TERMINATED;
        }
        bool has_followed = process->fatal_signal == SIGTERM &&
                            (!share_machine(process, failed) ||
                             time_of_signal(process) >= last_seen(failed, "time_ms"));
        if (has_followed && !may_have_caused(process, failed)) {
            process->state = STATE_TERMINATED;
        }
    }
}

void excuse_other_deaths(const struct job *job)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        struct process *process = job->ranks.items[i];
        bool is_gone = process->state == STATE_KILLED || process->fatal_signal == SIGTERM;
        if (is_gone && !process->is_blamed) {
            process->state = STATE_TERMINATED;
        }
    }
}
