#include "command/causes/rank_status.h"

#include "command/causes/deaths.h"
#include "command/ranks/draft.h"

enum {
    BRIEF_WAIT_MILLISECONDS = 30
};

struct wait wait_in(const struct absence *absence)
{
    struct wait wait = {.shortest = INT64_MAX, .is_at_one_point = true};
    for (size_t i = 0; i < absence->waiters.count; i++) {
        const struct member *member = absence->waiters.items[i];
        const struct process *process = member->process;
        int64_t quiet = last_seen(process, "quiet_ms");
        bool has_ended = (process->state == STATE_FINISHED || process->state == STATE_EXITED) &&
                         !was_told_to_stop(process) && !process->has_called_exec;
        if (i == 0 || quiet > wait.longest) {
            wait.longest = quiet;
            wait.most_patient = process;
        }
        wait.shortest = (int64_t)min_u64(wait.shortest, quiet);
        wait.is_at_one_point &= member->done == absence->waiters.items[0]->done;
        wait.has_live_waiter |= is_alive(process);
        wait.has_lost_contact |= member->has_failed && !was_told_to_stop(process);
        wait.has_told_waiter |= was_told_to_stop(process);
        wait.has_ended_waiter |= has_ended;
        wait.has_failed_waiter |= has_ended && number_field(process->record, "exit_status") != 0;
    }
    return wait;
}

static bool is_idle(const struct process *process)
{
    return process->is_suspended || last_seen(process, "quiet_ms") >= SURE_WAIT_MILLISECONDS;
}

/* It was alive through a long wait. A checkpoint or an evaluation looks the same as a hang. */
static enum rank_status status_of_slow(const struct folder *folder, const struct process *process,
                                       const struct wait *wait)
{
    bool has_ended = !wait->has_live_waiter;
    bool were_outlived = has_ended && is_alive(process);
    bool is_deadlock = has_ended && process->is_held_up && is_idle(process);
    if (wait->has_lost_contact || wait->has_failed_waiter || were_outlived || is_deadlock) {
        return RANK_HUNG;
    }
    if (wait->longest >= (has_ended ? folder->ended_patience : folder->running_patience)) {
        return is_idle(process) ? RANK_HUNG : RANK_LATE;
    }
    return is_idle(process) ? RANK_LATE : RANK_BUSY;
}

static bool was_seen_during(const struct process *process, const struct wait *wait)
{
    int64_t start = last_seen(wait->most_patient, "time_ms") - wait->longest;
    return last_seen(process, "time_ms") - SURE_WAIT_MILLISECONDS >= start;
}

static bool has_sat_through(const struct process *process, const struct wait *wait)
{
    bool was_outlived = last_seen(wait->most_patient, "time_ms") - OUTLIVING_MILLISECONDS >
                        last_seen(process, "time_ms");
    if (wait->longest < SURE_WAIT_MILLISECONDS || wait->has_live_waiter ||
        (was_outlived && share_machine(process, wait->most_patient))) {
        return false;
    }
    if (is_idle(process) &&
        wait->longest < last_seen(process, "quiet_ms") + OUTLIVING_MILLISECONDS) {
        return true;
    }
    return !was_outlived && was_seen_during(process, wait);
}

/* Otherwise it may have arrived since its last pulse. */
static bool is_log_fresh(const struct process *process, const struct wait *wait)
{
    int64_t start = last_seen(wait->most_patient, "time_ms") - wait->longest;
    return wait->longest >= OUTLIVING_MILLISECONDS || process->is_suspended ||
           last_seen(process, "time_ms") >= start;
}

static enum rank_status status_of_dead(const struct folder *folder, const struct process *process,
                                       const struct absence *absence, const struct wait *wait)
{
    bool was_ended_by_others = process->state != STATE_KILLED;
    bool has_witness = wait->has_live_waiter || wait->has_lost_contact || wait->has_ended_waiter;
    if (has_sat_through(process, wait)) {
        bool has_missed_signal = wait->has_told_waiter && logs_signals(process);
        if (was_ended_by_others || !(is_short_of_memory(process) || has_missed_signal)) {
            return status_of_slow(folder, process, wait);
        }
        return has_witness ? RANK_KILLED : RANK_MAYBE_KILLED;
    }
    if (was_ended_by_others) {
        return RANK_UNEXPLAINED;
    }
    if (has_witness) {
        return RANK_KILLED;
    }
    if (wait->longest >= SURE_WAIT_MILLISECONDS) {
        /* It may have been there to the end, by a clock that is behind. */
        bool is_unsure =
            was_seen_during(process, wait) && !share_machine(process, wait->most_patient);
        /* If all went silent together, its last pulse may only be the oldest. */
        is_unsure |= !wait->has_told_waiter && wait->longest < OUTLIVING_MILLISECONDS;
        return is_unsure ? RANK_MAYBE_KILLED : RANK_KILLED;
    }
    /* The host of a healthy job waits briefly in every step, and the logs stop at any of those. */
    bool is_stall = wait->shortest >= BRIEF_WAIT_MILLISECONDS && wait->is_at_one_point &&
                    (absence->waiters.count > 1 || !absence->is_log_behind);
    return is_stall ? RANK_MAYBE_KILLED : RANK_UNEXPLAINED;
}

enum rank_status rank_status_of(const struct folder *folder, const struct member *member,
                                const struct absence *absence, const struct wait *wait)
{
    const struct process *process = member->process;
    const json_t *pulse = json_object_get(process->record, "last_seen");
    bool is_long_wait = wait->longest >= SURE_WAIT_MILLISECONDS;
    bool has_holes =
        string_field(process->record, "gave_up")[0] != '\0' ||
        number_field(json_object_get(process->record, "coverage"), "dropped_records") ||
        json_is_true(json_object_get(pulse, "behind"));
    if (process->was_stopped_by_guard || member->has_failed || member->joined->has_mismatch ||
        process->state == STATE_UNKNOWN) {
        return RANK_UNEXPLAINED;
    }
    if (is_gone_silently(process) || process->state == STATE_INTERRUPTED ||
        was_told_to_stop(process)) {
        return status_of_dead(folder, process, absence, wait);
    }
    if (has_holes) {
        return RANK_UNEXPLAINED;
    }
    if (process->has_called_exec) {
        return is_long_wait || wait->has_lost_contact ? RANK_LATE : RANK_UNEXPLAINED;
    }
    if (process->state == STATE_FINISHED) {
        return RANK_LEFT;
    }
    if (process->state == STATE_EXITED) {
        return is_long_wait || wait->has_lost_contact ? RANK_LEFT : RANK_UNEXPLAINED;
    }
    bool is_known_absent =
        is_log_fresh(process, wait) && (!absence->is_log_behind || process->is_suspended);
    return is_long_wait && is_known_absent ? status_of_slow(folder, process, wait)
                                           : RANK_UNEXPLAINED;
}
