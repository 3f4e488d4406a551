#include "common/system/host_memory.h"

#include <stdlib.h>
#include <string.h>

#include "common/system/system.h"

enum {
    FILE_SIZE = 8192
};

struct cgroup_files {
    const char *entry; /* what precedes the cgroup's path in /proc/self/cgroup */
    const char *mount;
    const char *limit;
    const char *usage;
    const char *events;
    const char *cache[2]; /* keys in memory.stat */
};

/* Version 1 comes first, since a machine with both keeps its memory controller there. */
static const struct cgroup_files VERSIONS[] = {
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     "memory.oom_control",
     {"total_active_file ", "total_inactive_file "}},
    {"0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     "memory.events",
     {"active_file ", "inactive_file "}},
};

static const char *read_in(const char *folder, const char *name, char contents[FILE_SIZE])
{
    struct text path = TEXT_OF_SIZE(PATH_MAX);
    text_add(&path, "%s/%s", folder, name);
    read_small_file(path.bytes, contents, FILE_SIZE);
    return contents;
}

/* The number after the key at the start of a line, or 0. */
static uint64_t number_after(const char *contents, const char *key)
{
    for (const char *line = contents; *line != '\0';) {
        if (strncmp(line, key, strlen(key)) == 0) {
            return strtoull(line + strlen(key), NULL, DECIMAL);
        }
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return 0;
}

/* A container's own cgroup is the top of its mount, whatever path it is told. */
static void find_lowest_limit(struct memory_gauge *gauge, const struct cgroup_files *files,
                              const char *own_path)
{
    char contents[FILE_SIZE];
    char folder[PATH_MAX];
    struct text text = TEXT_IN(folder);
    text_add(&text, "%s%s", gauge->root, files->mount);
    const char *top = folder + text.length;
    text_add(&text, "%.*s/", (int)strcspn(own_path, "\n"), own_path);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL && slash >= top;) {
        *slash = '\0';
        uint64_t limit = number_after(read_in(folder, files->limit, contents), "");
        if (limit != 0 && limit <= gauge->limit) {
            gauge->limit = limit;
            gauge->files = files;
            memcpy(gauge->cgroup, folder, sizeof(folder));
        }
    }
}

void memory_gauge_find(struct memory_gauge *gauge, const char *root)
{
    char contents[FILE_SIZE];
    *gauge = (struct memory_gauge){.root = root};
    gauge->limit = KIBIBYTE * number_after(read_in(root, "proc/meminfo", contents), "MemTotal:");
    read_in(root, "proc/self/cgroup", contents);
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++) {
        const char *entry = strstr(contents, VERSIONS[i].entry);
        if (entry != NULL) {
            find_lowest_limit(gauge, &VERSIONS[i], entry + strlen(VERSIONS[i].entry));
            return;
        }
    }
}

struct host_memory memory_gauge_read(const struct memory_gauge *gauge)
{
    char contents[FILE_SIZE];
    const struct cgroup_files *files = gauge->files;
    struct host_memory memory = {.limit = gauge->limit, .is_cgroup_limit = files != NULL};
    read_in(gauge->root, "proc/self/status", contents);
    memory.resident = KIBIBYTE * number_after(contents, "VmRSS:");
    if (files == NULL) {
        read_in(gauge->root, "proc/meminfo", contents);
        uint64_t available = KIBIBYTE * number_after(contents, "MemAvailable:");
        memory.used = available != 0 ? memory.limit - min_u64(available, memory.limit) : 0;
        return memory;
    }
    memory.used = number_after(read_in(gauge->cgroup, files->usage, contents), "");
    read_in(gauge->cgroup, "memory.stat", contents);
    for (size_t i = 0; i < COUNT_OF(files->cache); i++) {
        memory.used -= min_u64(number_after(contents, files->cache[i]), memory.used);
    }
    memory.oom_kills = number_after(read_in(gauge->cgroup, files->events, contents), "oom_kill ");
    return memory;
}
