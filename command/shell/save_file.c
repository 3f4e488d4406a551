#include "command/shell/save_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/message.h"
#include "report/log.h"

enum {
    FILE_MODE = 0666
};

/* Closes the file, and leaves errno at the first failure. */
static bool fill(int file, const char *bytes, size_t size)
{
    FILE *stream = file >= 0 ? fdopen(file, "w") : NULL;
    if (stream == NULL) {
        return false;
    }
    bool is_written = fwrite(bytes, 1, size, stream) == size;
    int error = errno;
    bool is_closed = fclose(stream) == 0;
    errno = is_written ? errno : error;
    return is_written && is_closed;
}

static mode_t mode_of_new_file(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return FILE_MODE & ~mask;
}

/* Through a file beside it, so that a full disk leaves the old one whole. */
bool replace_file(const char *path, mode_t mode, const char *bytes, size_t size)
{
    char draft[PATH_MAX + sizeof(".XXXXXX")];
    snprintf(draft, sizeof(draft), "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    fchmod(file, mode);
    if (fill(file, bytes, size) && rename(draft, path) == 0) {
        return true;
    }
    int error = errno;
    unlink(draft);
    errno = error;
    return false;
}

/* A link keeps pointing at the file, and a pipe or a device is written as it is. */
static bool save(const char *path, const char *bytes, size_t size)
{
    struct stat status;
    char target[PATH_MAX];
    if (stat(path, &status) != 0) {
        return errno == ENOENT && replace_file(path, mode_of_new_file(), bytes, size);
    }
    if (!S_ISREG(status.st_mode)) {
        return fill(open(path, O_WRONLY | O_CLOEXEC), bytes, size);
    }
    return realpath(path, target) != NULL && access(target, W_OK) == 0 &&
           replace_file(target, status.st_mode & ACCESSPERMS, bytes, size);
}

static bool is_named_as_log(const char *path)
{
    char target[PATH_MAX];
    const char *dot = strrchr(realpath(path, target) != NULL ? target : path, '.');
    return dot != NULL && strcmp(dot, LOG_SUFFIX) == 0;
}

bool save_file(const char *what, const char *path, const char *bytes, size_t size)
{
    if (is_named_as_log(path)) {
        message("cannot write %s %s: names that end in " LOG_SUFFIX " are for logs", what, path);
        return false;
    }
    bool is_saved = bytes != NULL && save(path, bytes, size);
    if (!is_saved) {
        message("cannot write %s %s: %s", what, path, strerror(errno));
    }
    return is_saved;
}
