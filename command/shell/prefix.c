#include "command/shell/prefix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/message.h"

bool find_own_prefix(char prefix[PATH_MAX])
{
    if (realpath("/proc/self/exe", prefix) == NULL) {
        message("cannot find this program's own path: %s", strerror(errno));
        return false;
    }
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(prefix, '/');
        if (slash != NULL) {
            *slash = '\0';
        }
    }
    return true;
}

bool can_preload_from(const char *prefix)
{
    if (strpbrk(prefix, " :") != NULL) {
        message("LD_PRELOAD cannot hold a path with a space or a colon; move %s", prefix);
        return false;
    }
    return true;
}
