/* "guard run": starts a command with the library preloaded and the options set. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "command/commands.h"
#include "command/logs/unpack.h"
#include "command/shell/fail_on.h"
#include "command/shell/flags.h"
#include "command/shell/preload.h"
#include "command/supervise/job.h"
#include "command/supervise/outcome.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/base/text.h"

enum {
    OWN_FLAG_COUNT = 3,
    MAX_STATUS = 255
};

static const char HELP[] =
    "Usage: guard run [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "\n"
    "Runs COMMAND with libguard.so preloaded. The exit status is COMMAND's own.\n"
    "\n"
    "  --sim[=GPUS]\n"
    "        run on that many simulated GPUs (default: 1)\n"
    "  --error-exitcode N\n"
    "        exit with N if an error was found, and with 2 in place of 0\n"
    "        if some ranks went unchecked\n"
    "  --fail-on error|warning\n"
    "        with warning, --error-exitcode counts warnings too (default: error)\n";

static void print_options(void)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *option = &OPTIONS[id];
        printf("  --%s %s, or %s\n        %s", option->flag, option->form, option->variable,
               option->help);
        if (option->default_value != NULL) {
            printf(" (default: %s)", option->default_value);
        }
        putchar('\n');
    }
}

static bool set_option(const char *value, void *context)
{
    const struct option_spec *option = context;
    if (!option_accepts((enum option_id)(option - OPTIONS), value)) {
        message("--%s takes %s, not '%s'", option->flag, option->form, value);
        return false;
    }
    return setenv(option->variable, value, 1) == 0;
}

/* The job's processes may each work in another folder. Shells leave the tilde in "--dir=~/x". */
static void make_absolute(enum option_id id)
{
    const char *path = option_from_environment(id);
    if (path == NULL || path[0] == '/') {
        return;
    }
    const char *home = getenv("HOME");
    char here[PATH_MAX];
    struct text absolute = TEXT_OF_SIZE(2 * PATH_MAX);
    if (home != NULL && path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
        text_add(&absolute, "%s%s", home, path + 1);
    } else if (getcwd(here, sizeof(here)) != NULL) {
        text_add(&absolute, "%s/%s", here, path);
    } else {
        return;
    }
    setenv(OPTIONS[id].variable, absolute.bytes, 1);
}

/* Creates nothing: a job that never uses CUDA leaves no folder. */
static bool can_write_under(const char *folder)
{
    struct text copy = TEXT_OF_SIZE(2 * PATH_MAX);
    text_add(&copy, "%s", folder);
    char *nearest = copy.bytes;
    struct stat status;
    while (stat(nearest, &status) != 0) {
        if (errno != ENOENT || strchr(nearest, '/') == NULL) {
            return false;
        }
        nearest = dirname(nearest);
    }
    return S_ISDIR(status.st_mode) && access(nearest, W_OK | X_OK) == 0;
}

/* Only logs show the errors between ranks, and those on other hosts. */
static bool find_room_for_logs(void)
{
    const char *folder = option_from_environment(OPTION_DIR);
    if (can_write_under(folder)) {
        return true;
    }
    struct text spare = TEXT_OF_SIZE(PATH_MAX);
    text_add(&spare, "%s/guard-logs-XXXXXX", temporary_folder());
    if (mkdtemp(spare.bytes) == NULL) {
        message("cannot write logs in %s, and --error-exitcode needs them; pass --dir", folder);
        return false;
    }
    message("cannot write logs in %s; for --error-exitcode they go to %s", folder, spare.bytes);
    return setenv(OPTIONS[OPTION_DIR].variable, spare.bytes, 1) == 0;
}

/* Inside another launch, as after guard.sh, that one's names stay. */
static void name_launch(struct text *name)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    text_add(name, "%lld.%09ld-%d", (long long)now.tv_sec, now.tv_nsec, getpid());
    const char *outer = getenv(LAUNCH_VARIABLE);
    if (outer == NULL || outer[0] == '\0') {
        setenv(LAUNCH_VARIABLE, name->bytes, 1);
    }
    if (option_from_environment(OPTION_RUN) == NULL) {
        setenv(OPTIONS[OPTION_RUN].variable, name->bytes, 1);
    }
}

static int run_and_judge(char **command, const char *name, int error_status, enum severity fail_on)
{
    if (!find_room_for_logs()) {
        return STATUS_TROUBLE;
    }
    struct launch launch = launch_begin(name);
    int wait_status = job_supervise(command);
    enum status outcome = launch_outcome(&launch, fail_on);
    if (outcome == STATUS_ERRORS_FOUND) {
        return error_status;
    }
    return wait_status != 0 ? job_end_like(wait_status) : (int)outcome;
}

int command_run(int count, char **arguments)
{
    bool simulates = false;
    int64_t error_status = 0; /* 0: the command's own */
    enum severity fail_on = SEVERITY_ERROR;
    struct flag flags[OWN_FLAG_COUNT + OPTION_COUNT] = {
        {"sim", .is_given = &simulates, .take = set_simulated_gpus},
        {"error-exitcode", .number = &error_status, .least = 1, .most = MAX_STATUS},
        {"fail-on", .take = take_fail_on, .context = &fail_on},
    };
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        flags[OWN_FLAG_COUNT + id] =
            (struct flag){OPTIONS[id].flag, .take = set_option, .context = (void *)&OPTIONS[id]};
    }
    struct syntax syntax = {HELP, flags, COUNT_OF(flags), print_options, .takes_command = true};
    int first = read_flags(count, arguments, syntax);
    if (first == count) {
        message("no command to run; see 'guard run --help'");
        return STATUS_TROUBLE;
    }
    if (fail_on != SEVERITY_ERROR && error_status == 0) {
        message("--fail-on warning needs --error-exitcode N, the status to exit with");
        return STATUS_TROUBLE;
    }
    if (is_stray_gpu_count(arguments[first - 1], arguments[first]) || !preload_guard(simulates)) {
        return STATUS_TROUBLE;
    }
    make_absolute(OPTION_DIR);
    make_absolute(OPTION_SUPPRESS);
    make_absolute(OPTION_CAPTURE);
    struct text name = TEXT_OF_SIZE(LAUNCH_NAME_SIZE);
    name_launch(&name);
    if (error_status == 0) {
        return job_become(arguments + first);
    }
    return run_and_judge(arguments + first, name.bytes, (int)error_status, fail_on);
}
