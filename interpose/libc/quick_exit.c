/* A process that leaves through _exit says so in its log, or it would pass for one that was killed.
 */
#include <stdlib.h>
#include <unistd.h>

#include "common/loader/libc.h"
#include "report/process.h"

EXPORTED void _exit(int status)
{
    process_note_quick_exit(status);
    LIBC(_exit)(status);
    __builtin_unreachable();
}

/* The C library's calls its own _exit, which is not the one above. */
EXPORTED void quick_exit(int status)
{
    process_note_quick_exit(status);
    LIBC(quick_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
