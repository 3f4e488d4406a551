#include "command/ranks/liveness.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/system/system.h"
#include "report/identity.h"
#include "report/records/pulse.h"

enum {
    /* It allows for clocks that are apart, and for a slow file server. */
    SURELY_GONE_MILLISECONDS = 300000,
    WATCH_MILLISECONDS = LONGEST_PULSE_GAP_MILLISECONDS + 3000,
    POLL_MICROSECONDS = 250000
};

static char own_pid_space[IDENTITY_NAME_SIZE];

static void find_own_pid_space(void)
{
    struct text text = TEXT_IN(own_pid_space);
    add_pid_space(&text);
}

static enum state state_on_this_machine(const json_t *process, bool *is_suspended)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_own_pid_space);
    if (own_pid_space[0] == '\0' || !field_is(process, "pid_space", own_pid_space)) {
        return STATE_UNKNOWN;
    }
    pid_t pid = (pid_t)number_field(process, "pid");
    struct process_status status;
    if (!process_status_of(pid, &status)) {
        /* /proc may hide the processes of other users. */
        return pid > 0 && getpgid(pid) >= 0 ? STATE_UNKNOWN : STATE_KILLED;
    }
    bool is_same = status.start_ticks == (uint64_t)number_field(process, "start_ticks");
    bool is_running = is_same && !status.is_zombie;
    *is_suspended = is_running && status.is_stopped;
    return is_running ? STATE_RUNNING : STATE_KILLED;
}

/* It is opened, since only that makes an NFS client ask its server. */
static off_t size_of_log(const struct process *process)
{
    struct stat status = {0};
    int file = open(process->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        fstat(file, &status);
        close(file);
    }
    return status.st_size;
}

void look_for_process(struct process *process)
{
    process->state = state_on_this_machine(process->record, &process->is_suspended);
    process->log_size = size_of_log(process);
}

static bool is_undecided(const struct process *process)
{
    return process->state == STATE_UNKNOWN && last_seen(process, "time_ms") != 0;
}

static bool is_long_silent(const struct process *process)
{
    return milliseconds_on(CLOCK_REALTIME) - last_seen(process, "time_ms") >
           SURELY_GONE_MILLISECONDS;
}

bool may_be_running(const struct process *process)
{
    return is_alive(process) || (is_undecided(process) && !is_long_silent(process));
}

bool is_known_to_be_gone(struct process *process)
{
    return state_on_this_machine(process->record, &process->is_suspended) == STATE_KILLED;
}

bool take_sign_of_life(struct process *process)
{
    int64_t old_size = process->log_size;
    process->log_size = size_of_log(process);
    return process->log_size != old_size;
}

void settle_remote_states(struct folder *folder)
{
    size_t undecided = 0;
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process *process = folder->processes.items[i];
        if (is_undecided(process) && is_long_silent(process)) {
            process->state = STATE_KILLED;
            process->is_only_silent = true;
        }
        undecided += is_undecided(process);
    }
    if (undecided > 0 && isatty(STDERR_FILENO)) {
        fprintf(stderr, "guard: watching %zu logs for a sign of life\r", undecided);
    }
    int64_t deadline = milliseconds_on(CLOCK_MONOTONIC) + WATCH_MILLISECONDS;
    for (bool is_late = false; undecided > 0; usleep(undecided > 0 ? POLL_MICROSECONDS : 0)) {
        for (size_t i = 0; i < folder->processes.count; i++) {
            struct process *process = folder->processes.items[i];
            bool has_grown = is_undecided(process) && size_of_log(process) != process->log_size;
            if (has_grown || (is_late && is_undecided(process))) {
                process->state = has_grown ? STATE_RUNNING : STATE_KILLED;
                process->is_only_silent = !has_grown;
                process->has_just_fallen_silent = !has_grown;
                undecided--;
            }
        }
        is_late = milliseconds_on(CLOCK_MONOTONIC) >= deadline;
        if (undecided == 0 && isatty(STDERR_FILENO)) {
            fputs("\033[K", stderr);
        }
    }
}
