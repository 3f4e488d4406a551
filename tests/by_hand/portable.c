/* Both C and C++. It never uses CUDA, and prints how many threads it has. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/guard.h"

int main(void)
{
    const unsigned links_of_any_folder = 2;
    float on_host = 0;
    struct stat threads;
    if (dlopen("/no/such/library", RTLD_NOW) != NULL) {
        return 1;
    }
    errno = EDOM;
    guard_step();
    guard_region_begin("region");
    guard_ignore_begin();
    guard_check(&on_host, 1, GUARD_FLOAT32, NULL, "on the host");
    guard_ignore_end();
    guard_region_end();
    if (errno != EDOM || dlerror() == NULL || stat("/proc/self/task", &threads) != 0) {
        return 1;
    }
    printf("%lu\n", threads.st_nlink - links_of_any_folder);
    return 0;
}
