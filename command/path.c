/* "guard path": prints where the installed pieces lie. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command/commands.h"
#include "command/shell/console.h"
#include "command/shell/prefix.h"
#include "common/base/message.h"
#include "common/base/text.h"

static const struct piece {
    const char *name;
    const char *under_prefix;
    const char *help;
    bool is_preloaded;
} PIECES[] = {
    {"library", "/lib/libguard.so", "the library, for LD_PRELOAD", true},
    {"slurm", "/share/libguard/slurm/guard.sh", "the file to source in a SLURM batch file", false},
    {"include", "/include", "the folder of guard.h", false},
    {"pkgconfig", "/lib/pkgconfig", "the folder of libguard.pc, for PKG_CONFIG_PATH", false},
    {"python", "/lib/guard/python", "the folder of the Python module, for PYTHONPATH", false},
    {"prefix", "", "the folder that holds all of these", false},
};

static void print_help(void)
{
    puts("Usage: guard path [NAME]\n"
         "\n"
         "Prints the absolute path of one piece of this copy of the guard, or lists all.\n");
    for (size_t i = 0; i < COUNT_OF(PIECES); i++) {
        printf("  %-11s %s\n", PIECES[i].name, PIECES[i].help);
    }
    puts("\nExit status: 0, or 2 if the piece is missing or the library cannot be preloaded.");
}

static int print_one(const char *prefix, const struct piece *piece)
{
    struct text path = TEXT_OF_SIZE(2 * PATH_MAX);
    text_add(&path, "%s%s", prefix, piece->under_prefix);
    if (access(path.bytes, R_OK) != 0) {
        message("cannot read %s: %s", path.bytes, strerror(errno));
        return STATUS_TROUBLE;
    }
    if (piece->is_preloaded && !can_preload_from(prefix)) {
        return STATUS_TROUBLE;
    }
    /* A script needs the very bytes, which stdout would make printable. */
    if (isatty(STDOUT_FILENO)) {
        puts(path.bytes);
    } else if (dprintf(STDOUT_FILENO, "%s\n", path.bytes) < 0) {
        message("cannot write the path: %s", strerror(errno));
        return STATUS_TROUBLE;
    }
    return finish_output(STATUS_CLEAN);
}

static int print_all(const char *prefix)
{
    for (size_t i = 0; i < COUNT_OF(PIECES); i++) {
        printf("%-11s %s%s\n", PIECES[i].name, prefix, PIECES[i].under_prefix);
    }
    return finish_output(STATUS_CLEAN);
}

int command_path(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : NULL;
    if (name != NULL && (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)) {
        print_help();
        return STATUS_CLEAN;
    }
    if (count > 2) {
        message("'guard path' takes one name");
        return STATUS_TROUBLE;
    }
    char prefix[PATH_MAX];
    if (!find_own_prefix(prefix)) {
        return STATUS_TROUBLE;
    }
    if (name == NULL) {
        return print_all(prefix);
    }
    for (size_t i = 0; i < COUNT_OF(PIECES); i++) {
        if (strcmp(name, PIECES[i].name) == 0) {
            return print_one(prefix, &PIECES[i]);
        }
    }
    message("'%s' is not a piece of the guard; see 'guard path --help'", name);
    return STATUS_TROUBLE;
}
