/*
 * Follows the job's stderr when the job redirects it. A file that merely gets the number 2, after
 * stderr was closed, is the job's data, and the guard must not print into it.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/loader/libc.h"

/* A child of vfork shares this memory, but not the descriptors. */
static _Atomic pid_t owner;

static void take_ownership(void)
{
    owner = getpid();
}

__attribute__((constructor)) static void note_inherited_stderr(void)
{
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
    return noted(LIBC(dup2)(from, to));
}

EXPORTED int dup3(int from, int to, int flags)
{
    return noted(LIBC(dup3)(from, to, flags));
}

static FILE *reopened(FILE *stream)
{
    if (stream != NULL && stream == stderr) {
        noted(fileno(stream));
    }
    return stream;
}

EXPORTED FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return reopened(LIBC(freopen)(path, mode, stream));
}

EXPORTED FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return reopened(LIBC(freopen64)(path, mode, stream));
}
