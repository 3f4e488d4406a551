/* Reads a subcommand's flags from a table. */
#ifndef GUARD_FLAGS_H
#define GUARD_FLAGS_H

#include "common/base/support.h"

/* A flag needs a value unless it has `is_given`. With that and `take`, it may have one. */
struct flag {
    const char *name;
    bool *is_given;
    const char **text;
    int64_t *number;
    int64_t least; /* these two bound a number, which is never negative */
    int64_t most;
    bool (*take)(const char *value, void *context); /* false after saying what is wrong */
    void *context;
};

struct syntax {
    const char *help;
    const struct flag *flags;
    size_t flag_count;
    void (*print_more_help)(void);
    bool takes_command; /* whose flags are its own */
};

/* Returns the index of the first operand. After --help or a mistake, it ends the program. */
int read_flags(int count, char **arguments, struct syntax syntax);

/* Returns -1 after saying what is wrong. */
int64_t parse_number(const char *flag, const char *value, int64_t least, int64_t most);

#endif
