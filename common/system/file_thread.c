#include "common/system/file_thread.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/system/own_thread.h"
#include "common/system/system.h"

/* Of Linux 5.9, which is newer than glibc 2.28's headers. */
enum {
    SYSCALL_CLOSE_RANGE = 436,
    CLOSE_IN_OWN_TABLE = 1 << 1
};

struct errand {
    struct errand *next;
    file_work *work;
    void *data;
    sem_t is_done;
};

/* With no lock, since a signal handler may call exit while its thread waits for an errand. */
static _Atomic(struct errand *) errands;
static sem_t has_errands;
static pid_t owner;

static void *run_errands(void *unused)
{
    pthread_setname_np(pthread_self(), "guard-files");
    syscall(SYSCALL_CLOSE_RANGE, 0, UINT_MAX, CLOSE_IN_OWN_TABLE);
    for (;;) {
        sem_wait(&has_errands);
        for (struct errand *next = atomic_exchange(&errands, NULL); next != NULL;) {
            struct errand *errand = next;
            next = errand->next;
            errand->work(errand->data);
            sem_post(&errand->is_done);
        }
    }
    return unused;
}

static void run_on_thread(file_work *work, void *data)
{
    /* A forked child has no such thread. */
    if (getpid() != owner) {
        work(data);
        return;
    }
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* the errand is on this stack */
    struct errand errand = {.next = errands, .work = work, .data = data};
    sem_init(&errand.is_done, 0, 0);
    while (!atomic_compare_exchange_weak(&errands, &errand.next, &errand)) {
    }
    sem_post(&has_errands);
    while (sem_wait(&errand.is_done) != 0 && errno == EINTR) {
    }
    sem_destroy(&errand.is_done);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void file_thread_start(void)
{
    sem_init(&has_errands, 0, 0);
    owner = getpid();
    if (own_thread_start(run_errands)) {
        hand_file_work_to(run_on_thread);
    }
}
