/* What Linux says of processes and of time. */
#ifndef GUARD_SYSTEM_H
#define GUARD_SYSTEM_H

#include <sys/types.h>
#include <time.h>

#include "common/base/text.h"

/* Opens files and closes them again. It must not print, allocate, or take the loader's lock. */
typedef void file_work(void *data);

/* Does the work and waits for it. In a job, that happens on the file thread. */
void with_own_descriptors(file_work *work, void *data);
void hand_file_work_to(void (*runner)(file_work *work, void *data));

/* Reads as much as fits, as a string. It is empty if the file cannot be read. */
bool read_small_file(const char *path, char *bytes, size_t size);

struct process_status {
    pid_t parent;
    uint64_t start_ticks; /* tells it from a later process with the same pid */
    int thread_count;
    bool has_main_thread_left;
    bool is_zombie;
    bool is_stopped; /* by a signal or a debugger */
};

bool process_status_of(pid_t pid, struct process_status *status);

/* A name that is the same for processes that can look up each other's pids. */
void add_pid_space(struct text *text);

static inline int64_t milliseconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * MILLISECONDS_PER_SECOND + time.tv_nsec / NANOSECONDS_PER_MILLISECOND;
}

#endif
