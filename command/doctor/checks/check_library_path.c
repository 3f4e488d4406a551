/* Entries of LD_LIBRARY_PATH that are missing, or that hide the libraries of others. */
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"

enum {
    MAX_NAMES_SHOWN = 4
};

/* NVIDIA's, that is: libcurl and libcups are not. */
static const char *const LIBRARIES[] = {
    "libcuda.so.*", "libcudart.so.*", "libcublas*",   "libcudnn*",    "libcufft*",
    "libcurand*",   "libcusolver*",   "libcusparse*", "libcupti*",    "libcufile*",
    "libnccl*",     "libnvJitLink*",  "libnvrtc*",    "libnvidia-ml*"};

/* Programs ask for libNAME.so.MAJOR, so that other majors can lie side by side. */
static bool is_asked_for(const char *name)
{
    const char *suffix = strstr(name, ".so.");
    if (suffix == NULL || strchr(suffix + strlen(".so."), '.') != NULL) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(LIBRARIES); i++) {
        if (fnmatch(LIBRARIES[i], name, 0) == 0) {
            return true;
        }
    }
    return false;
}

/* The driver comes with 32-bit twins of its libraries, which the loader passes over. */
static bool is_candidate(const char *folder, const char *name)
{
    FILE *file = fopen(phrase("%s/%s", folder, name), "rbe");
    if (file == NULL) {
        return false;
    }
    unsigned char start[EI_NIDENT];
    bool is_32_bit = fread(start, sizeof(start), 1, file) == 1 &&
                     memcmp(start, ELFMAG, SELFMAG) == 0 && start[EI_CLASS] == ELFCLASS32;
    fclose(file);
    return !is_32_bit;
}

static const char *first_holder(const json_t *folders, const char *name)
{
    for (size_t i = 0; i < json_array_size(folders); i++) {
        const char *folder = json_string_value(json_array_get(folders, i));
        if (is_candidate(folder, name)) {
            return folder;
        }
    }
    return NULL;
}

/* Two copies of one release do no harm. */
static bool are_alike(const char *one, const char *other)
{
    char paths[2][PATH_MAX];
    struct stat statuses[2];
    return realpath(one, paths[0]) != NULL && realpath(other, paths[1]) != NULL &&
           stat(one, &statuses[0]) == 0 && stat(other, &statuses[1]) == 0 &&
           statuses[0].st_size == statuses[1].st_size &&
           strcmp(basename(paths[0]), basename(paths[1])) == 0;
}

static bool is_stubs(const char *folder)
{
    char path[PATH_MAX];
    return realpath(folder, path) != NULL && strcmp(basename(path), "stubs") == 0;
}

static void check_stubs(const json_t *earlier, const char *folder)
{
    const char *fix = "take it off LD_LIBRARY_PATH; for linking, LIBRARY_PATH is the place";
    if (access(phrase("%s/" DRIVER_LIBRARY, folder), F_OK) == 0 &&
        first_holder(earlier, DRIVER_LIBRARY) == NULL) {
        add_result(RESULT_PROBLEM, fix,
                   "%s holds a stub " DRIVER_LIBRARY ", which hides the driver", folder);
    } else if (access(phrase("%s/libcuda.so", folder), F_OK) == 0 &&
               first_holder(earlier, "libcuda.so") == NULL) {
        add_result(RESULT_WARNING, fix,
                   "%s holds stubs: a program that opens libcuda.so gets no driver", folder);
    }
}

/* NVIDIA's forward-compatibility package is meant to come before the driver. */
static bool hides_by_design(const char *holder, const char *name)
{
    return strcmp(name, DRIVER_LIBRARY) == 0 && strstr(holder, "compat") != NULL;
}

static void check_hidden(const json_t *earlier, const char *folder)
{
    struct dirent **entries = NULL;
    int entry_count = scandir(folder, &entries, NULL, alphasort);
    const char *hidden = "";
    int count = 0;
    for (int i = 0; i < entry_count; i++) {
        const char *name = entries[i]->d_name;
        const char *holder =
            is_asked_for(name) && is_candidate(folder, name) ? first_holder(earlier, name) : NULL;
        if (holder != NULL && !is_stubs(holder) && !hides_by_design(holder, name)) {
            const char *winner = phrase("%s/%s", holder, name);
            if (!are_alike(winner, phrase("%s/%s", folder, name)) && ++count <= MAX_NAMES_SHOWN) {
                hidden = listed(hidden, winner);
            }
        }
        free(entries[i]);
    }
    free(entries);
    if (count > 0) {
        add_result(RESULT_WARNING, "keep only the folder that the job needs, or put it first",
                   "%s is shadowed by other builds of its libraries: %s%s", folder, hidden,
                   count > MAX_NAMES_SHOWN ? phrase(" and %d more", count - MAX_NAMES_SHOWN) : "");
    }
}

static bool is_repeated(const json_t *earlier, const char *folder)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const char *other = json_string_value(json_array_get(earlier, i));
        if (strcmp(other, folder) == 0 || is_same_file(other, folder)) {
            return true;
        }
    }
    return false;
}

static bool has_loader_token(const char *folder)
{
    return strchr(folder, '$') != NULL &&
           (strstr(folder, "ORIGIN") != NULL || strstr(folder, "PLATFORM") != NULL ||
            strstr(folder, "$LIB") != NULL || strstr(folder, "${LIB}") != NULL);
}

/* NVIDIA's and PyTorch's images name these for the container runtimes that mount a driver there. */
static bool is_optional(const char *folder)
{
    return strcmp(folder, "/usr/local/nvidia/lib") == 0 ||
           strcmp(folder, "/usr/local/nvidia/lib64") == 0;
}

static void check_folder(const json_t *earlier, const char *folder)
{
    if (has_loader_token(folder)) {
        add_result(RESULT_UNCHECKED, NULL, "%s depends on the program that is loaded", folder);
    } else if (access(phrase("%s/.", folder), F_OK) != 0) {
        const char *reason = strerror(errno);
        if (!is_optional(folder)) {
            add_result(RESULT_WARNING, "correct this entry of LD_LIBRARY_PATH, or take it off",
                       "the loader skips %s: %s", folder, reason);
        }
    } else if (is_stubs(folder)) {
        check_stubs(earlier, folder);
    } else {
        check_hidden(earlier, folder);
    }
}

void check_library_path(struct examination *examination)
{
    json_t *folders = json_array();
    for (const char *rest = variable("LD_LIBRARY_PATH"); rest != NULL;) {
        const char *entry = next_entry(&rest, ":;");
        const char *folder = entry[0] != '\0' ? entry : ".";
        if (!is_repeated(folders, folder)) {
            check_folder(folders, folder);
            json_array_append_new(folders, json_string_nocheck(folder));
        }
    }
    const json_t *replaced = json_object_get(examination->torch, "replaced");
    const char *names = "";
    for (size_t i = 0; i < json_array_size(replaced); i++) {
        names = listed(names, json_string_value(json_array_get(replaced, i)));
    }
    if (names[0] != '\0') {
        add_result(RESULT_WARNING, "unless you mean that, take those folders off LD_LIBRARY_PATH",
                   "in place of the libraries that were installed with it, PyTorch loads %s",
                   names);
    }
    if (!check_has_result()) {
        add_result(
            RESULT_OK, NULL, "%s",
            json_array_size(folders) == 0
                ? "LD_LIBRARY_PATH is not set"
                : "no folder of LD_LIBRARY_PATH is missing by mistake or shadows a CUDA library");
    }
    json_decref(folders);
}
