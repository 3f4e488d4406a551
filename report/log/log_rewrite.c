#include "report/log/log_rewrite.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/message.h"

static char bytes[XATTR_SIZE_MAX];

/* The new file may have inherited a list from its folder, which the old one no longer has. */
static bool copy_access_list(int from, int to, const char *name)
{
    ssize_t size = fgetxattr(from, name, bytes, sizeof(bytes));
    if (size >= 0) {
        return fsetxattr(to, name, bytes, (size_t)size, 0) == 0;
    }
    return fgetxattr(to, name, NULL, 0) < 0 || fremovexattr(to, name) == 0;
}

/* Only what differs is set, since some file systems give all files one owner and mode. */
static bool copy_permissions(int from, int to)
{
    struct stat wanted;
    struct stat given;
    if (fstat(from, &wanted) != 0 || fstat(to, &given) != 0) {
        return false;
    }
    bool has_owner = given.st_uid == wanted.st_uid && given.st_gid == wanted.st_gid;
    return (has_owner || fchown(to, wanted.st_uid, wanted.st_gid) == 0) &&
           copy_access_list(from, to, "system.posix_acl_access") &&
           (given.st_mode == wanted.st_mode || fchmod(to, wanted.st_mode & ALLPERMS) == 0) &&
           copy_access_list(from, to, "system.nfs4_acl");
}

static bool copy_range(int from, int to, uint64_t start, uint64_t end)
{
    while (start < end) {
        ssize_t length = pread(from, bytes, min_u64(end - start, sizeof(bytes)), (off_t)start);
        if (length <= 0 || !write_quietly(to, bytes, (size_t)length)) {
            return false;
        }
        start += (uint64_t)length;
    }
    return true;
}

bool copy_without(int from, int to, uint64_t size, const struct stretch *stretches, size_t count)
{
    if (!copy_permissions(from, to)) {
        return false;
    }
    uint64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        if (!copy_range(from, to, start, stretches[i].start)) {
            return false;
        }
        start = stretches[i].start + stretches[i].size;
    }
    return copy_range(from, to, start, size) && fdatasync(to) == 0;
}
