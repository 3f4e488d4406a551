/*
 * Follows the job's stderr when the job redirects it. A file that merely gets the number 2, after
 * stderr was closed, is the job's data, and the guard must not print into it.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/loader/loaded.h"

enum redirector {
    DUP2,
    DUP3,
    FREOPEN,
    FREOPEN64,
    REDIRECTOR_COUNT
};

/* A child of vfork shares this memory, but not the descriptors. */
static _Atomic pid_t owner;

static void *next_function(enum redirector function)
{
    static const char *const NAMES[] = {"dup2", "dup3", "freopen", "freopen64"};
    static _Atomic(void *) found[REDIRECTOR_COUNT];
    if (atomic_load_explicit(&found[function], memory_order_relaxed) == NULL) {
        atomic_store(&found[function], loaded_libc_symbol(NAMES[function]));
    }
    return atomic_load_explicit(&found[function], memory_order_relaxed);
}

static void take_ownership(void)
{
    owner = getpid();
}

/* The search takes a lock, which a signal handler or a forked child must not wait for. */
__attribute__((constructor)) static void note_inherited_stderr(void)
{
    for (enum redirector function = 0; function < REDIRECTOR_COUNT; function++) {
        next_function(function);
    }
    take_ownership();
    pthread_atfork(NULL, NULL, take_ownership);
    stderr_note_choice(true);
}

static int noted(int descriptor)
{
    if (descriptor == STDERR_FILENO && owner == getpid()) {
        stderr_note_choice(false);
    }
    return descriptor;
}

EXPORTED int dup2(int from, int to)
{
    return noted(((__typeof__(dup2) *)next_function(DUP2))(from, to));
}

EXPORTED int dup3(int from, int to, int flags)
{
    return noted(((__typeof__(dup3) *)next_function(DUP3))(from, to, flags));
}

static FILE *reopen(enum redirector function, const char *path, const char *mode, FILE *stream)
{
    FILE *reopened = ((__typeof__(freopen) *)next_function(function))(path, mode, stream);
    if (reopened != NULL && reopened == stderr) {
        noted(fileno(reopened));
    }
    return reopened;
}

EXPORTED FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return reopen(FREOPEN, path, mode, stream);
}

EXPORTED FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return reopen(FREOPEN64, path, mode, stream);
}
