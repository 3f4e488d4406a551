#include "command/shell/flags.h"

#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "command/commands.h"
#include "common/base/heap.h"
#include "common/base/message.h"

enum {
    FIRST_FLAG = UCHAR_MAX + 1 /* getopt's other answers are characters */
};

int64_t parse_number(const char *flag, const char *value, int64_t least, int64_t most)
{
    char *end = NULL;
    long long number = strtoll(value, &end, DECIMAL);
    if (end == value || *end != '\0' || number < least || number > most) {
        message("--%s takes a number from %" PRId64 " to %" PRId64 ", not '%s'", flag, least, most,
                value);
        return -1;
    }
    return number;
}

static struct option *options_of(struct syntax syntax)
{
    struct option *options = heap_allocate((syntax.flag_count + 2) * sizeof(*options));
    for (size_t i = 0; i < syntax.flag_count; i++) {
        const struct flag *flag = &syntax.flags[i];
        int of_switch = flag->take != NULL ? optional_argument : no_argument;
        int argument = flag->is_given != NULL ? of_switch : required_argument;
        options[i] = (struct option){flag->name, argument, NULL, FIRST_FLAG + (int)i};
    }
    options[syntax.flag_count] = (struct option){"help", no_argument, NULL, 'h'};
    return options;
}

static bool apply(const struct flag *flag, const char *value)
{
    if (flag->is_given != NULL) {
        *flag->is_given = true;
    } else if (flag->text != NULL) {
        *flag->text = value;
    } else if (flag->number != NULL) {
        *flag->number = parse_number(flag->name, value, flag->least, flag->most);
        return *flag->number >= 0;
    }
    return flag->take == NULL || value == NULL || flag->take(value, flag->context);
}

int read_flags(int count, char **arguments, struct syntax syntax)
{
    struct option *options = options_of(syntax);
    const char *letters = syntax.takes_command ? "+:h" : ":h";
    bool wants_help = false;
    /* After "-word", getopt_long would not have moved on, and the wrong argument would be named. */
    for (int found; (found = getopt_long_only(count, arguments, letters, options, NULL)) != -1;) {
        if (found == 'h') {
            wants_help = true;
        } else if (found < FIRST_FLAG) {
            message("%s %s; see 'guard %s --help'", arguments[optind - 1],
                    found == ':' ? "needs a value" : "is not an option", arguments[0]);
            exit(STATUS_TROUBLE);
        } else if (!apply(&syntax.flags[found - FIRST_FLAG], optarg)) {
            exit(STATUS_TROUBLE);
        }
    }
    heap_free(options);
    if (wants_help) {
        fputs(syntax.help, stdout);
        if (syntax.print_more_help != NULL) {
            syntax.print_more_help();
        }
        exit(STATUS_CLEAN);
    }
    return optind;
}
