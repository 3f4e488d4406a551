#include "command/logs/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/message.h"

static const struct packer {
    const char *suffix;
    const char *program;
} PACKERS[] = {{".gz", "gzip"}, {".zst", "zstd"}, {".xz", "xz"}, {".bz2", "bzip2"}};

static const struct packer *packer_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot != NULL && i < COUNT_OF(PACKERS); i++) {
        if (strcmp(dot, PACKERS[i].suffix) == 0) {
            return &PACKERS[i];
        }
    }
    return NULL;
}

const char *packed_suffix_of(const char *path)
{
    const struct packer *packer = packer_of(path);
    return packer != NULL ? packer->suffix : "";
}

/* Returns an error's number, or 0. */
static int start_unpacking(const char *path, int output, pid_t *pid)
{
    char *command[] = {(char *)packer_of(path)->program, "-dc", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, path, O_RDONLY | O_NONBLOCK, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* Ignored, as some launchers leave it, SIGCHLD would take the child's status with it. */
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawnp(pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder != NULL && folder[0] == '/' ? folder : P_tmpdir;
}

struct unpacked unpack(const char *path)
{
    char name[PATH_MAX];
    snprintf(name, sizeof(name), "%s/guard-XXXXXX", temporary_folder());
    struct unpacked copy = {.file = mkostemp(name, O_CLOEXEC)};
    if (copy.file < 0) {
        message("cannot unpack %s in %s: %s", path, temporary_folder(), strerror(errno));
        return copy;
    }
    unlink(name);
    const char *program = packer_of(path)->program;
    pid_t pid = 0;
    int status = 0;
    int error = start_unpacking(path, copy.file, &pid);
    copy.is_whole = error == 0 && waitpid(pid, &status, 0) == pid && status == 0;
    if (error != 0) {
        message("cannot run %s on %s: %s", program, path, strerror(error));
    } else if (!copy.is_whole) {
        message("%s could not unpack all of %s: it is damaged, or %s is full", program, path,
                temporary_folder());
    }
    return copy;
}

ssize_t unpack_head(const char *path, char *head, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return 0;
    }
    pid_t pid = 0;
    bool has_started = start_unpacking(path, ends[1], &pid) == 0;
    close(ends[1]);
    size_t stored = 0;
    for (ssize_t length; (length = read(ends[0], head + stored, size - stored)) > 0;) {
        stored += (size_t)length;
    }
    close(ends[0]);
    if (has_started) {
        waitpid(pid, NULL, 0);
    }
    return (ssize_t)stored;
}
