#include "command/doctor/probes/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/heap.h"

enum {
    OUTPUT_SIZE = 256 * 1024,
    READ_SIZE = 4096,
    PAUSE_MILLISECONDS = 10,
    REAPING_SECONDS = 2,
    QUOTED_LINE_LENGTH = 400
};

static volatile sig_atomic_t interruption;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS_PER_SECOND;
}

void pause_briefly(void)
{
    poll(NULL, 0, PAUSE_MILLISECONDS);
}

static void note_interruption(int number)
{
    interruption = number;
}

void catch_interruptions(void)
{
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        if (signal(SIGNALS[i], note_interruption) == SIG_IGN) {
            signal(SIGNALS[i], SIG_IGN);
        }
    }
    /* Inherited as ignored, it would leave no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
}

int interrupting_signal(void)
{
    return interruption;
}

/* In a process group of its own, so that stopping it stops what it started. */
static void become(const char *const *command, const char *const *settings, int channel)
{
    const struct rlimit no_core_file = {0, 0};
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &no_core_file);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        dup2(channel, descriptor);
    }
    for (; settings != NULL && *settings != NULL; settings++) {
        if (strchr(*settings, '=') != NULL) {
            putenv((char *)*settings);
        } else {
            unsetenv(*settings);
        }
    }
    execvp(command[0], (char *const *)command);
    dprintf(STDOUT_FILENO, FACT_MARK "{\"exec_error\": %d}\n", errno);
    _exit(EXIT_FAILURE);
}

void child_start(struct child *child, const char *const *command, const char *const *settings)
{
    int ends[2];
    *child = (struct child){.state = CHILD_NOT_STARTED,
                            .channel = -1,
                            .facts = json_object(),
                            .output = heap_allocate(OUTPUT_SIZE)};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        child->status = errno;
        return;
    }
    child->pid = fork();
    if (child->pid == 0) {
        become(command, settings, ends[1]);
    }
    if (child->pid > 0) {
        setpgid(child->pid, child->pid);
        child->state = CHILD_RUNNING;
    } else {
        child->status = errno;
    }
    close(ends[1]);
    child->channel = ends[0];
}

static void end_line(struct child *child)
{
    char *line = child->output + child->line_start;
    char *mark = strstr(line, FACT_MARK);
    if (mark != NULL) {
        json_t *facts = json_loads(mark + strlen(FACT_MARK), 0, NULL);
        json_object_update(child->facts, facts);
        json_decref(facts);
        *mark = '\0';
        child->output_length = (size_t)(mark - child->output);
    }
    child->line_start = child->output_length;
}

static void take_byte(struct child *child, char byte)
{
    const size_t half = OUTPUT_SIZE / 2;
    if (child->output_length + 1 == OUTPUT_SIZE) {
        memmove(child->output, child->output + half, half);
        child->output_length -= half;
        child->line_start -= min_u64(child->line_start, half);
    }
    if (byte != '\0') {
        child->output[child->output_length++] = byte;
        child->output[child->output_length] = '\0';
    }
    if (byte == '\n') {
        end_line(child);
    }
}

/* Bounded, for a child that prints without end. */
static void take_output(struct child *child)
{
    char bytes[READ_SIZE];
    ssize_t size = 1;
    for (int reads = 0; size > 0 && reads < 2 * OUTPUT_SIZE / READ_SIZE; reads++) {
        size = recv(child->channel, bytes, sizeof(bytes), MSG_DONTWAIT);
        for (ssize_t i = 0; i < size; i++) {
            take_byte(child, bytes[i]);
        }
    }
}

bool child_poll(struct child *child)
{
    if (child->state != CHILD_RUNNING) {
        return false;
    }
    if (waitpid(child->pid, &child->status, WNOHANG) != 0) {
        child->state = CHILD_ENDED;
    }
    take_output(child);
    if (has_field(child->facts, "exec_error") && child->state == CHILD_ENDED) {
        child->state = CHILD_NOT_STARTED;
        child->status = (int)number_field(child->facts, "exec_error");
    }
    return child->state == CHILD_RUNNING;
}

/* A process that is stuck in the kernel's driver outlives SIGKILL, and is left. */
static void stop(struct child *child)
{
    if (!child_poll(child)) {
        return;
    }
    kill(-child->pid, SIGKILL);
    double deadline = seconds_now() + REAPING_SECONDS;
    while (child_poll(child) && seconds_now() < deadline) {
        pause_briefly();
    }
    child->state = CHILD_STOPPED;
}

bool child_finish(struct child *child, int seconds)
{
    double deadline = seconds_now() + seconds;
    child->seconds = seconds;
    shutdown(child->channel, SHUT_WR);
    while (child_poll(child) && seconds_now() < deadline && interruption == 0) {
        pause_briefly();
    }
    stop(child);
    return child->state == CHILD_ENDED && child->status == 0;
}

void child_free(struct child *child)
{
    if (child->output == NULL) {
        return;
    }
    stop(child);
    close(child->channel);
    json_decref(child->facts);
    heap_free(child->output);
    *child = (struct child){.state = CHILD_NOT_STARTED};
}

static const char *line_around(const struct child *child, const char *place)
{
    while (place > child->output && place[-1] != '\n') {
        place--;
    }
    return phrase("%.*s", (int)min_u64(strcspn(place, "\n"), QUOTED_LINE_LENGTH), place);
}

const char *child_line_with(const struct child *child, const char *word)
{
    const char *place = strstr(child->output, word);
    return place != NULL ? line_around(child, place) : NULL;
}

const char *child_ending(const struct child *child)
{
    size_t end = child->output_length;
    while (end > 0 && child->output[end - 1] == '\n') {
        end--;
    }
    const char *words = end > 0 ? phrase(": %s", line_around(child, child->output + end - 1)) : "";
    if (child->state == CHILD_NOT_STARTED) {
        return phrase("cannot be run (%s)", strerror(child->status));
    }
    if (child->state != CHILD_ENDED) {
        return interruption != 0 ? "was interrupted"
                                 : phrase("had not ended after %d s", child->seconds);
    }
    if (WIFSIGNALED(child->status)) {
        return phrase("died of a signal (%s)%s", strsignal(WTERMSIG(child->status)), words);
    }
    return phrase("exited with status %d%s", WEXITSTATUS(child->status), words);
}

void tell_facts(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *facts = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    char *line = json_dumps(facts, JSON_COMPACT);
    dprintf(STDOUT_FILENO, FACT_MARK "%s\n", line != NULL ? line : "{}");
    free(line);
    json_decref(facts);
}
