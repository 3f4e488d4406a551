#include "common/system/open_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/system/system.h"

#define TABLE_SIZE_FIELD "FDSize:"

enum {
    PAUSE_SECONDS = 5, /* a file that rests for longer is only being kept open */
    STATUS_SIZE = 1024,
    USUAL_DESCRIPTOR_LIMIT = 1024
};

/* To list /proc/self/fd would take one of the job's descriptors. */
static long descriptor_limit(void)
{
    char status[STATUS_SIZE];
    read_small_file("/proc/self/status", status, sizeof(status));
    const char *field = strstr(status, TABLE_SIZE_FIELD);
    return field != NULL ? strtol(field + strlen(TABLE_SIZE_FIELD), NULL, DECIMAL)
                         : USUAL_DESCRIPTOR_LIMIT;
}

/* One that has no name is shared memory or scratch space. */
static bool is_being_written(int descriptor, struct stat *file)
{
    int flags = fcntl(descriptor, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY && !(flags & O_APPEND) &&
           fstat(descriptor, file) == 0 && S_ISREG(file->st_mode) && file->st_nlink > 0 &&
           time(NULL) - file->st_mtime <= PAUSE_SECONDS;
}

static bool has_file_in_progress(bool must_be_empty)
{
    int job_errno = errno;
    long limit = descriptor_limit();
    bool is_found = false;
    for (int descriptor = STDERR_FILENO + 1; descriptor < limit && !is_found; descriptor++) {
        struct stat file;
        is_found = is_being_written(descriptor, &file) && (!must_be_empty || file.st_size == 0);
    }
    errno = job_errno;
    return is_found;
}

bool job_is_writing_file(void)
{
    return has_file_in_progress(false);
}

bool job_has_emptied_file(void)
{
    return has_file_in_progress(true);
}
