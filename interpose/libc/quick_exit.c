/* A process that leaves through _exit says so in its log, or it would pass for one that was killed.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/loader/loaded.h"
#include "report/process.h"

typedef void (*exit_function)(int);

static _Atomic exit_function next_exit;
static _Atomic exit_function next_quick_exit;

/* The search takes a lock, which a signal handler or a forked child must not wait for. */
__attribute__((constructor)) static void find_exit_early(void)
{
    next_exit = (exit_function)loaded_libc_symbol("_exit");
    next_quick_exit = (exit_function)loaded_libc_symbol("quick_exit");
}

EXPORTED void _exit(int status)
{
    process_note_quick_exit(status);
    exit_function next = next_exit;
    if (next != NULL) {
        next(status);
    }
    for (;;) {
        syscall(SYS_exit_group, status);
    }
}

/* The C library's calls its own _exit, which is not the one above. */
EXPORTED void quick_exit(int status)
{
    process_note_quick_exit(status);
    exit_function next = next_quick_exit;
    if (next != NULL) {
        next(status);
    }
    _exit(status);
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
