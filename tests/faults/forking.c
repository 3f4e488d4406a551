/* Forks while a thread is in the middle of the guard's work, with whatever locks that takes. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/deadline.h"
#include "tests/faults/points.h"

enum {
    CHILD_STATUS = 7,
    CHILD_SECONDS = 20,
    /* A fork may rightly wait until the guard has let go of a lock. */
    PATIENCE_MILLISECONDS = 20,
    MAX_FORKS = 4096
};

void (*fault_child_task)(void);

struct attempt {
    const char *function;
    pthread_t thread;
    sem_t has_forked;
    pid_t child;
};

static struct attempt attempts[MAX_FORKS];
static int attempt_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_ended;

static void *fork_child(void *data)
{
    struct attempt *attempt = data;
    attempt->child = fork();
    if (attempt->child == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        has_ended = true;
        alarm(CHILD_SECONDS);
        fault_child_task();
        exit(CHILD_STATUS);
    }
    sem_post(&attempt->has_forked);
    return NULL;
}

void fork_from_another_thread(const char *function)
{
    if (has_ended || fault_child_task == NULL) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (!has_ended && attempt_count < MAX_FORKS) {
        struct attempt *attempt = &attempts[attempt_count++];
        attempt->function = function;
        sem_init(&attempt->has_forked, 0, 0);
        if (pthread_create(&attempt->thread, NULL, fork_child, attempt) != 0) {
            abort();
        }
        struct timespec deadline = deadline_in(PATIENCE_MILLISECONDS);
        sem_timedwait(&attempt->has_forked, &deadline);
    }
    pthread_mutex_unlock(&lock);
}

int fault_join_children(void)
{
    pthread_mutex_lock(&lock);
    has_ended = true;
    pthread_mutex_unlock(&lock);
    int failures = 0;
    for (int i = 0; i < attempt_count; i++) {
        int status = 0;
        pthread_join(attempts[i].thread, NULL);
        if (waitpid(attempts[i].child, &status, 0) < 0 || !WIFEXITED(status) ||
            WEXITSTATUS(status) != CHILD_STATUS) {
            fprintf(stderr, "child %d, forked in %s, ended as %#x\n", i, attempts[i].function,
                    status);
            failures++;
        }
    }
    if (failures > 0) {
        exit(EXIT_FAILURE);
    }
    return attempt_count;
}
