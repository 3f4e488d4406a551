#include "common/system/own_thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/base/message.h"
#include "common/system/system.h"

static atomic_int count;

/* One that has escaped stays, since it is counted. */
static void *run_then_stay(void *function)
{
    void *(*run)(void *) = (void *(*)(void *))function;
    ESCAPABLE(run(NULL));
    for (;;) {
        pause();
    }
    return NULL;
}

bool own_thread_start(void *(*run)(void *))
{
    sigset_t all;
    sigset_t previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, NULL, run_then_stay, (void *)run);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error != 0) {
        give_up("a thread could not be started");
        return false;
    }
    pthread_detach(thread);
    count++;
    return true;
}

/* A main thread that has left is still counted. */
bool own_threads_are_alone(void)
{
    struct process_status status;
    return process_status_of(getpid(), &status) && status.has_main_thread_left &&
           status.thread_count == count + 1;
}
