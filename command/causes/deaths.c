#include "command/causes/deaths.h"

#include "command/causes/excuses.h"
#include "command/ranks/draft.h"
#include "command/ranks/process_roles.h"

/* A log on another host stops just the same when its process is suspended. */
static bool may_be_suspended(const struct process *victim)
{
    const process_array *ranks = &victim->job->ranks;
    bool may_go_on = victim->has_just_fallen_silent;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct process *other = ranks->items[i];
        if (has_lost_contact(other) || was_told_to_stop(other) ||
            number_field(other->record, "exit_status") != 0) {
            return false;
        }
        may_go_on |= is_alive(other);
    }
    return victim->is_only_silent && may_go_on && !was_killed_for_memory(victim);
}

static void add_ending(struct text *message, const struct process *first, bool is_one)
{
    text_add(message, " %s ", is_one ? "was" : "were");
    if (first->fatal_signal != 0) {
        text_add(message, "ended by signal %d (%s), while other ranks went on", first->fatal_signal,
                 strsignal(first->fatal_signal));
    } else if (may_be_suspended(first)) {
        text_add(message, "killed or suspended, with no chance to say why");
    } else {
        text_add(message, "killed, with no chance to say why");
    }
}

static void advise(struct draft *draft, const struct process *victim, enum severity severity)
{
    draft_add_memory(draft, victim);
    if (was_killed_for_memory(victim)) {
        text_add(&draft->advice, "The kernel then killed a process of that cgroup for want of "
                                 "memory. Ask for more, or use fewer data loader workers.");
    } else if (is_short_of_memory(victim)) {
        text_add(&draft->advice, "It most likely ran out of host memory: 'dmesg' or 'sacct' will "
                                 "say. Ask for more, or use fewer data loader workers.");
    } else if (victim->fatal_signal != 0) {
        text_add(&draft->advice,
                 "Look for who sent it: a scheduler that took the node, or a user.");
    } else {
        text_add(&draft->advice, "That is not near the limit, unless it grew in its last seconds. "
                                 "Look for a crash in native code, a signal or a lost node.");
    }
    if (victim->fatal_signal != 0) {
        text_add(&draft->advice, " That the others were not told to stop too is a guess.");
    } else if (may_be_suspended(victim)) {
        text_add(&draft->advice,
                 " This is a guess: all that is known is that its log has stopped.");
    } else if (severity != SEVERITY_ERROR) {
        text_add(&draft->advice, " That it went first is a guess: all ranks ended close together.");
    }
}

void tell_of_deaths(struct folder *folder, const process_array *victims, enum severity severity,
                    const struct absence *absence)
{
    struct process *first = victims->items[0];
    struct draft draft;
    if (first->fatal_signal == 0 && was_killed_for_memory(first)) {
        severity = SEVERITY_ERROR;
    } else if (may_be_suspended(first)) {
        severity = SEVERITY_WARNING;
    }
    draft_begin(&draft, "killed", severity, json_array());
    for (size_t i = 0; i < victims->count; i++) {
        rank_list_add(draft.record, "ranks", victims->items[i]->rank);
        victims->items[i]->is_blamed = true;
    }
    json_t *ranks = json_object_get(draft.record, "ranks");
    rank_list_tidy(ranks);
    text_add_ranks(&draft.message, ranks);
    add_ending(&draft.message, first, json_array_size(ranks) == 1);
    if (absence != NULL && absence->row != NULL && absence->row->step != 0) {
        /* Its own log may be some steps behind. */
        json_object_set_new(draft.record, "step", json_integer(absence->row->step));
    }
    draft_add_last_op(&draft, first);
    if (absence != NULL) {
        draft_set_round(&draft, absence->joined, absence->is_transfer, absence->sequence,
                        absence->sequence);
        draft_add_call(&draft, "waiting", &absence->waiters, absence->row, NULL);
    } else {
        text_add(&draft.where, "pid %lld", (long long)number_field(first->record, "pid"));
    }
    advise(&draft, first, severity);
    draft_publish(&draft, folder, first, -1);
}

/* When all went together, as at a time limit, only a full memory points to one of them. */
static struct process *greediest_of(const process_array *ranks)
{
    struct process *greediest = NULL;
    for (size_t i = 0; i < ranks->count; i++) {
        struct process *process = ranks->items[i];
        if (process->state == STATE_KILLED && is_short_of_memory(process) &&
            (greediest == NULL ||
             last_seen(process, "resident") > last_seen(greediest, "resident"))) {
            greediest = process;
        }
    }
    return greediest;
}

static const struct process *first_to_die(const process_array *ranks)
{
    const struct process *first = NULL;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct process *process = ranks->items[i];
        if (process->state == STATE_KILLED &&
            (first == NULL || last_seen(process, "time_ms") < last_seen(first, "time_ms"))) {
            first = process;
        }
    }
    return first;
}

static bool was_told_later(const struct process *survivor, const struct process *victim)
{
    return share_machine(survivor, victim) &&
           time_of_signal(survivor) - OUTLIVING_MILLISECONDS > last_seen(victim, "time_ms");
}

static bool is_witness(const struct process *survivor, const struct process *victim, bool is_later)
{
    if (was_told_to_stop(survivor)) {
        return logs_signals(victim) && was_told_later(survivor, victim);
    }
    /* The victim may have died of a SIGTERM, which the survivor took its time over. */
    bool may_have_obeyed = survivor->state == STATE_FINISHED && !logs_signals(victim) &&
                           !has_seen_kill_of(survivor, victim);
    return (!is_gone_silently(survivor) && !may_have_obeyed) || has_lost_contact(survivor) ||
           (is_later && is_gone_silently(survivor) && share_machine(survivor, victim));
}

/* A rank that has lost its partner soon stands still, which its own clock can tell. */
static bool may_have_missed(const struct process *survivor, const struct process *victim)
{
    return !has_company(survivor) ||
           last_seen(survivor, "quiet_ms") - OUTLIVING_MILLISECONDS > last_seen(victim, "quiet_ms");
}

/* One that finished well may have taken the signal in a way that is not seen, as with sigwait. */
static bool was_left_behind(const struct process *other, const struct process *victim)
{
    if (was_told_to_stop(other) || last_seen(other, "signal") == victim->fatal_signal) {
        return was_told_later(other, victim) &&
               last_seen(other, "quiet_ms") >= OUTLIVING_MILLISECONDS;
    }
    bool has_waited = is_alive(other) && last_seen(other, "quiet_ms") >= SURE_WAIT_MILLISECONDS &&
                      last_seen(other, "time_ms") > last_seen(victim, "time_ms");
    return has_waited || has_lost_contact(other) || number_field(other->record, "exit_status") != 0;
}

/* A signal to all is a preemption or a cancellation, and no fault. One to a few breaks the job. */
static void check_signals(struct folder *folder, const struct job *job)
{
    const process_array *ranks = &job->ranks;
    const struct process *first = NULL;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct process *process = ranks->items[i];
        if (process->state == STATE_INTERRUPTED && process->fatal_signal != 0 &&
            process->fatal_signal != SIGINT &&
            (first == NULL || time_of_signal(process) < time_of_signal(first))) {
            first = process;
        }
    }
    process_array victims = {0};
    bool has_left_any = false;
    for (size_t i = 0; first != NULL && i < ranks->count; i++) {
        struct process *process = ranks->items[i];
        if (was_left_behind(process, first)) {
            has_left_any = true;
        } else if (process->state == STATE_INTERRUPTED &&
                   process->fatal_signal == first->fatal_signal) {
            APPEND(victims, process);
        }
    }
    if (has_left_any && victims.count > 0) {
        tell_of_deaths(folder, &victims, SEVERITY_WARNING, NULL);
        excuse_other_deaths(job);
    }
    heap_free(victims.items);
}

void check_deaths(struct folder *folder, const struct job *job)
{
    const process_array *ranks = &job->ranks;
    const struct process *first = first_to_die(ranks);
    if (first == NULL) {
        check_signals(folder, job);
        return;
    }
    int64_t first_death = last_seen(first, "time_ms");
    process_array victims = {0};
    size_t survivors = 0;
    size_t witnesses = 0;
    size_t stopped = 0;
    bool was_missed = false;
    for (size_t i = 0; i < ranks->count; i++) {
        struct process *process = ranks->items[i];
        bool is_later = last_seen(process, "time_ms") - OUTLIVING_MILLISECONDS > first_death;
        if (process->state == STATE_KILLED && !is_later && !has_lost_contact(process)) {
            APPEND(victims, process);
        } else if (process->state != STATE_UNKNOWN) {
            survivors++;
            witnesses += is_witness(process, first, is_later);
            stopped += was_told_to_stop(process);
            was_missed |= !was_told_to_stop(process) && may_have_missed(process, first);
        }
    }
    struct process *greediest = greediest_of(ranks);
    /* Those that are told to stop say so, unlike the victims. */
    bool stands_out = logs_signals(first) ? stopped >= victims.count : stopped > victims.count;
    bool has_sign = witnesses > 0 || was_missed || stands_out;
    if (victims.count > 0 && has_sign && (victims.count <= survivors || greediest == NULL)) {
        /* Pulses on different hosts go by different clocks, so those alone prove nothing. */
        bool is_sure = witnesses > 0 && victims.count <= survivors;
        tell_of_deaths(folder, &victims, is_sure ? SEVERITY_ERROR : SEVERITY_WARNING, NULL);
        excuse_other_deaths(job);
    } else if (greediest != NULL) {
        tell_of_deaths(folder, &(process_array){&greediest, 1, 1}, SEVERITY_WARNING, NULL);
    }
    heap_free(victims.items);
}
