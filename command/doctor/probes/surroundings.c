#include "command/doctor/probes/surroundings.h"

#include <dlfcn.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/shell/preload.h"

extern const char doctor_inquiry[];

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

const char *next_entry(const char **list, const char *separators)
{
    const char *start = *list;
    size_t length = strcspn(start, separators);
    *list = start[length] != '\0' ? start + length + 1 : NULL;
    return phrase("%.*s", (int)length, start);
}

const char *find_on_path(const char *program)
{
    for (const char *rest = variable("PATH"); rest != NULL;) {
        const char *folder = next_entry(&rest, ":");
        const char *path = phrase("%s/%s", folder[0] != '\0' ? folder : ".", program);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
            return path;
        }
    }
    return NULL;
}

bool is_same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

void remove_tree(const char *folder)
{
    const int open_folders = 8;
    nftw(folder, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
}

bool is_preloaded(const char *entry)
{
    return dlopen(entry, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

bool is_guard_library(const char *entry)
{
    return strncmp(basename(entry), "libguard.so", strlen("libguard.so")) == 0;
}

static const char *joined(const char *list, const char *entry)
{
    return phrase("%s%s%s", list, list[0] != '\0' ? ":" : "", entry);
}

static const char *preloads_that(bool (*is_kept)(const char *entry))
{
    const char *list = "";
    for (const char *rest = variable("LD_PRELOAD"); rest != NULL;) {
        const char *entry = next_entry(&rest, ": ");
        if (entry[0] != '\0' && is_kept(entry)) {
            list = joined(list, entry);
        }
    }
    return list;
}

static bool is_other_library(const char *entry)
{
    return !is_guard_library(entry);
}

const char *arrange_preloads(bool with_simulator)
{
    setenv("LD_PRELOAD", preloads_that(is_preloaded), 1);
    /* A job would get the user's own copy, in the user's order. */
    bool has_guard = !with_simulator && preloads_that(is_guard_library)[0] != '\0';
    bool is_whole = has_guard || preload_guard(with_simulator);
    const char *setting = phrase("LD_PRELOAD=%s", getenv("LD_PRELOAD"));
    setenv("LD_PRELOAD", preloads_that(is_other_library), 1);
    return is_whole ? setting : NULL;
}

void start_probe(struct child *child, const char *name, const char *argument,
                 const char *const *settings)
{
    const char *command[] = {"/proc/self/exe", "doctor", "--probe", name, argument, NULL};
    child_start(child, command, settings);
}

void start_inquiry(struct child *child, const char *python, const char *topic,
                   const char *const *settings)
{
    const char *command[] = {python, "-B", "-c", doctor_inquiry, topic, NULL};
    child_start(child, command, settings);
}
