#include "command/html/html.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/html/page.h"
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

/* Through a file beside it, so that a full disk leaves the old page whole. */
static bool replace(const char *path, mode_t mode, const char *bytes, size_t size)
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

/* A link keeps pointing at the page, and a pipe or a device is written as it is. */
static bool save(const char *path, const char *bytes, size_t size)
{
    struct stat status;
    char target[PATH_MAX];
    if (stat(path, &status) != 0) {
        return errno == ENOENT && replace(path, mode_of_new_file(), bytes, size);
    }
    if (!S_ISREG(status.st_mode)) {
        return fill(open(path, O_WRONLY | O_CLOEXEC), bytes, size);
    }
    return realpath(path, target) != NULL && access(target, W_OK) == 0 &&
           replace(target, status.st_mode & ACCESSPERMS, bytes, size);
}

static bool is_named_as_log(const char *path)
{
    char target[PATH_MAX];
    const char *dot = strrchr(realpath(path, target) != NULL ? target : path, '.');
    return dot != NULL && strcmp(dot, LOG_SUFFIX) == 0;
}

bool html_write(const struct merged *merged, const char *folder, const char *path)
{
    if (is_named_as_log(path)) {
        message("cannot write the page %s: names that end in " LOG_SUFFIX " are for logs", path);
        return false;
    }
    size_t size = 0;
    char *bytes = page_render(merged, folder, &size);
    bool is_saved = bytes != NULL && save(path, bytes, size);
    if (!is_saved) {
        message("cannot write the page %s: %s", path, strerror(errno));
    }
    free(bytes);
    return is_saved;
}
