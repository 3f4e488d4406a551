/* Reading memory limits, from a made-up /proc and /sys. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/system/host_memory.h"
#include "tests/unit/fixture.h"

static char root[PATH_MAX];

static void put(const char *name, const char *contents)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert(file != NULL && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static void make_machine(const char *cgroups)
{
    snprintf(root, sizeof(root), "/tmp/guard-memory-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
    put("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  100 kB\nMemAvailable:  600 kB\n");
    put("proc/self/status", "Name:\tpython\nVmRSS:\t  50 kB\n");
    put("proc/self/cgroup", cgroups);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static struct host_memory read_and_remove(void)
{
    struct memory_gauge gauge;
    memory_gauge_find(&gauge, root);
    struct host_memory memory = memory_gauge_read(&gauge);
    nftw(root, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return memory;
}

START_TEST(the_lowest_limit_above_the_process_counts_and_the_cache_does_not)
{
    make_machine("0::/job/step/task\n");
    put("sys/fs/cgroup/job/step/task/memory.max", "max\n");
    put("sys/fs/cgroup/job/step/memory.max", "9000\n");
    put("sys/fs/cgroup/job/memory.max", "8000\n");
    put("sys/fs/cgroup/job/memory.current", "7900\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 2000\nactive_file 900\n");
    put("sys/fs/cgroup/job/memory.events", "oom 5\noom_kill 2\n");
    struct host_memory memory = read_and_remove();
    ck_assert(memory.is_cgroup_limit);
    ck_assert_uint_eq(memory.limit, 8000);
    ck_assert_uint_eq(memory.used, 5000);
    ck_assert_uint_eq(memory.oom_kills, 2);
    ck_assert_uint_eq(memory.resident, 51200);
}
END_TEST

START_TEST(a_container_with_version_1_has_its_cgroup_at_the_top)
{
    make_machine("5:cpu:/x\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    put("sys/fs/cgroup/memory/memory.stat", "active_file 1\ntotal_active_file 500\n");
    put("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 7\noom_kill 1\n");
    struct host_memory memory = read_and_remove();
    ck_assert_uint_eq(memory.limit, 4000);
    ck_assert_uint_eq(memory.used, 2500);
    ck_assert_uint_eq(memory.oom_kills, 1);
}
END_TEST

START_TEST(a_limit_above_the_machines_memory_is_none)
{
    make_machine("0::/\n");
    put("sys/fs/cgroup/memory.max", "9223372036854771712\n");
    struct host_memory memory = read_and_remove();
    ck_assert(!memory.is_cgroup_limit);
    ck_assert_uint_eq(memory.limit, 1024000);
    ck_assert_uint_eq(memory.used, 409600);
}
END_TEST

RUN_TESTS("host memory", the_lowest_limit_above_the_process_counts_and_the_cache_does_not,
          a_container_with_version_1_has_its_cgroup_at_the_top,
          a_limit_above_the_machines_memory_is_none)
