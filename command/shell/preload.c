#include "command/shell/preload.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command/shell/flags.h"
#include "command/shell/prefix.h"
#include "common/base/message.h"
#include "common/base/text.h"

#define LIBRARY_NAME "libguard.so"
#define SIMULATOR_LIBRARIES "lib*.so.*"
#define SEPARATORS " :"
#define REBUILD_WITH(command) "install libguard again, or in a checkout run '" command "'"

enum {
    MAX_GPUS = 16,
    LIST_SIZE = 256 * KIBIBYTE /* twice the longest variable that Linux passes on */
};

static void add_entry(struct text *list, const char *entry)
{
    text_add(list, "%s%s", list->length > 0 ? ":" : "", entry);
}

/* The loader skips, with one line, a file that is unreadable or no library for this machine. */
static bool can_preload(const char *path, const char *remedy)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        message("%s is %s; %s", path, errno == ENOENT ? "missing" : "unreadable", remedy);
        return false;
    }
    Elf64_Ehdr header;
    bool is_library = fread(&header, sizeof(header), 1, file) == 1 &&
                      memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
                      header.e_machine == EM_X86_64;
    /* The section table comes last, so a copy that was cut short lacks it. */
    bool is_whole =
        is_library && fseek(file, 0, SEEK_END) == 0 &&
        (uint64_t)ftell(file) >= header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    fclose(file);
    if (!is_whole) {
        message("%s is not a whole x86-64 library; %s", path, remedy);
    }
    return is_whole;
}

static bool add_library(struct text *list, const char *folder, const char *name, const char *remedy)
{
    struct text path = TEXT_OF_SIZE(2 * PATH_MAX);
    text_add(&path, "%s/%s", folder, name);
    add_entry(list, path.bytes);
    return can_preload(path.bytes, remedy);
}

static int is_library_name(const struct dirent *entry)
{
    return fnmatch(SIMULATOR_LIBRARIES, entry->d_name, 0) == 0;
}

static bool add_simulator(struct text *list, const char *prefix)
{
    static const char REMEDY[] = REBUILD_WITH("make sim");
    char folder[2 * PATH_MAX];
    struct text path = TEXT_IN(folder);
    text_add(&path, "%s/lib/guard/sim", prefix);
    struct dirent **found = NULL;
    int count = scandir(folder, &found, is_library_name, alphasort);
    bool is_whole = count > 0;
    if (!is_whole) {
        message("%s/%s is missing; %s", folder, SIMULATOR_LIBRARIES, REMEDY);
    }
    for (int i = 0; i < count; i++) {
        is_whole = is_whole && add_library(list, folder, found[i]->d_name, REMEDY);
        free(found[i]);
    }
    free((void *)found);
    return is_whole;
}

bool is_watched_library(const char *name)
{
    static const char *const BEGINNINGS[] = {"libcuda", "libcublas", "libcudnn",
                                             "libnccl", "libtorch",  "libc10"};
    for (size_t i = 0; i < COUNT_OF(BEGINNINGS); i++) {
        if (strncmp(name, BEGINNINGS[i], strlen(BEGINNINGS[i])) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_listed(const char *list, const char *entry)
{
    size_t length = strlen(entry);
    for (const char *at = strstr(list, entry); at != NULL; at = strstr(at + 1, entry)) {
        if ((at == list || at[-1] == ':') && (at[length] == ':' || at[length] == '\0')) {
            return true;
        }
    }
    return false;
}

/*
 * What was there stays in front, as sanitizer runtimes insist, up to the first library that the
 * guard watches: behind that one it would see none of its calls. Another libguard.so is dropped,
 * since two would each wrap the other.
 */
static bool export_with_existing(const char *ours)
{
    const char *variable = getenv("LD_PRELOAD");
    char *existing = strdupa(variable != NULL ? variable : "");
    struct text list = TEXT_OF_SIZE(LIST_SIZE);
    bool has_added_ours = false;
    char *rest = NULL;
    for (char *entry = strtok_r(existing, SEPARATORS, &rest); entry != NULL;
         entry = strtok_r(NULL, SEPARATORS, &rest)) {
        const char *name = basename(entry);
        if (!has_added_ours && is_watched_library(name)) {
            add_entry(&list, ours);
            has_added_ours = true;
        }
        if (strcmp(name, LIBRARY_NAME) != 0 && !is_listed(ours, entry)) {
            add_entry(&list, entry);
        }
    }
    if (!has_added_ours) {
        add_entry(&list, ours);
    }
    return setenv("LD_PRELOAD", list.bytes, 1) == 0;
}

bool preload_guard(bool with_simulator)
{
    char prefix[PATH_MAX];
    struct text ours = TEXT_OF_SIZE(LIST_SIZE);
    return find_own_prefix(prefix) && can_preload_from(prefix) &&
           add_library(&ours, prefix, "lib/" LIBRARY_NAME, REBUILD_WITH("make")) &&
           (!with_simulator || add_simulator(&ours, prefix)) && export_with_existing(ours.bytes);
}

bool set_simulated_gpus(const char *count, void *unused)
{
    (void)unused;
    return parse_number("sim", count, 1, MAX_GPUS) > 0 && setenv("SIM_GPUS", count, 1) == 0;
}

bool is_stray_gpu_count(const char *before, const char *word)
{
    bool is_stray =
        strcmp(before, "--sim") == 0 && word[0] != '\0' && word[strspn(word, "0123456789")] == '\0';
    if (is_stray) {
        message("the number of GPUs needs an equals sign: --sim=%s", word);
    }
    return is_stray;
}
