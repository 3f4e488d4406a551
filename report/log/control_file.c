#include "report/log/control_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NFS remembers that a name was missing until it asks about the folder, which may take a minute. */
static void refresh_folder_of(const char *log)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(log, '/') + 1 - log), log);
    struct statx status;
    statx(AT_FDCWD, folder, AT_STATX_FORCE_SYNC, STATX_MTIME, &status);
}

/* A pipe of that name holds nothing up: the opening does not wait, and pread refuses it. */
void control_file_read(const char *log, char line[CONTROL_SIZE])
{
    char path[PATH_MAX + sizeof(CONTROL_SUFFIX)];
    snprintf(path, sizeof(path), "%s" CONTROL_SUFFIX, log);
    refresh_folder_of(log);
    ssize_t length = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file >= 0) {
        length = pread(file, line, CONTROL_SIZE - 1, 0);
        close(file);
    }
    line[length > 0 ? length : 0] = '\0';
}
