#include "tests/faults/points.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include "common/base/support.h"

enum {
    FILE_MODE = 0600,
    LINE_SIZE = 128,
    SEEN_SLOTS = 1 << 14
};

static uintptr_t guard_start;
static uintptr_t guard_end;
static uint64_t chosen_point;
static unsigned long chosen_visit;
static unsigned long depth_limit = UINT32_MAX;
static const char *census;
static const char *proof;
static bool lasts;
static bool forks;

/* Read from the kernel, since the loader's list is among the things that are watched. */
static void find_guard(void)
{
    char *line = NULL;
    size_t capacity = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps != NULL && getline(&line, &capacity, maps) > 0) {
        if (strstr(line, "/libguard.so") != NULL) {
            char *rest = NULL;
            uintptr_t start = strtoull(line, &rest, HEXADECIMAL);
            guard_start = guard_start != 0 ? guard_start : start;
            guard_end = strtoull(rest + 1, NULL, HEXADECIMAL);
        }
    }
    free(line);
    if (maps != NULL) {
        fclose(maps);
    }
}

__attribute__((constructor)) static void read_settings(void)
{
    const char *point = getenv("FAULT_POINT");
    const char *depth = getenv("FAULT_DEPTH");
    if (point != NULL) {
        char *rest = NULL;
        chosen_point = strtoull(point, &rest, HEXADECIMAL);
        chosen_visit = strtoul(rest + 1, NULL, DECIMAL);
    }
    if (depth != NULL) {
        depth_limit = strtoul(depth, NULL, DECIMAL);
    }
    census = getenv("FAULT_CENSUS");
    proof = getenv("FAULT_PROOF");
    lasts = getenv("FAULT_LASTS") != NULL;
    forks = getenv("FAULT_FORK") != NULL;
    find_guard();
}

bool is_in_guard(const void *address)
{
    return guard_start <= (uintptr_t)address && (uintptr_t)address < guard_end;
}

/* dlvsym, since dlsym is the guard's. */
void *next_definition(const char *name)
{
    void *(*look_up)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    void *volatile found = look_up(RTLD_NEXT, name); /* volatile: it must not be a tail call */
    return found;
}

struct path {
    uint64_t hash;
    unsigned depth;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct path *path = data;
    uintptr_t address = _Unwind_GetIP(context);
    if (is_in_guard((void *)address)) {
        path->hash = hash_mix(path->hash, address - guard_start);
        path->depth++;
    }
    return path->depth < depth_limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void append(const char *file_name, const char *function, uint64_t point)
{
    char line[LINE_SIZE];
    int length = snprintf(line, sizeof(line), "%s %016" PRIx64 "\n", function, point);
    int file = open(file_name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, FILE_MODE);
    if (file < 0 || write(file, line, (size_t)length) != length) {
        abort();
    }
    close(file);
}

static bool is_first_visit(uint64_t point)
{
    static _Atomic uint64_t seen[SEEN_SLOTS];
    return atomic_exchange(&seen[point % SEEN_SLOTS], point) != point;
}

bool should_fail(enum kind kind, const char *function, const void *caller)
{
    static atomic_ulong visits;
    static atomic_bool is_broken[KIND_COUNT];
    if (!is_in_guard(caller) || (census == NULL && chosen_point == 0 && !forks)) {
        return false;
    }
    if (is_broken[kind]) {
        return true;
    }
    struct path path = {0};
    _Unwind_Backtrace(add_frame, &path);
    if (forks && is_first_visit(path.hash)) {
        fork_from_another_thread(function);
    }
    if (census != NULL && kind != KIND_LOADER) {
        append(census, function, path.hash);
    }
    if (path.hash != chosen_point || atomic_fetch_add(&visits, 1) + 1 != chosen_visit) {
        return false;
    }
    append(proof, function, path.hash);
    is_broken[kind] = lasts;
    return true;
}
