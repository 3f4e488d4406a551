/* The input is up to four logs, with form feeds between them. Every reader of logs is run on it. */
#include <getopt.h>
#include <jansson.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "command/commands.h"
#include "common/base/text.h"
#include "tests/fuzz/input.h"

#define WHEN_SEEDS_WERE_WRITTEN INT64_C(1798214726000)
#define RUN(command, ...) run(command, (const char *[]){#command, ".", __VA_ARGS__, NULL})

enum {
    MAX_LOGS = 4,
    ESCAPE = 0x1b,
    /* An input has a few kB, so this much can only come from a number in it. */
    MAX_OUTPUT_SIZE = 16 << 20
};

/* The linker puts these in: watching a log takes no time, and one thread reads all logs. */
static int64_t now;

int64_t __wrap_milliseconds_on(clockid_t clock)
{
    (void)clock;
    return now;
}

int __wrap_usleep(useconds_t microseconds)
{
    now += microseconds; /* as milliseconds, to have it over at once */
    return 0;
}

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *cores)
{
    (void)process;
    CPU_ZERO_S(size, cores);
    CPU_SET_S(0, size, cores);
    return 0;
}

/* Returns what the command prints. */
static char *run(int (*command)(int, char **), const char **arguments)
{
    int count = 0;
    while (arguments[count] != NULL) {
        count++;
    }
    char *output = NULL;
    size_t size = 0;
    FILE *real = stdout;
    stdout = open_memstream(&output, &size);
    optind = 0;
    now = WHEN_SEEDS_WERE_WRITTEN;
    int status = command(count, (char **)arguments);
    fclose(stdout);
    stdout = real;
    assert(status == STATUS_CLEAN || status == STATUS_ERRORS_FOUND || status == STATUS_TROUBLE);
    assert(size < MAX_OUTPUT_SIZE && strlen(output) == size);
    return output;
}

/* Nothing in a log may drive the terminal. */
static void check_text(char *output)
{
    assert(strchr(output, ESCAPE) == NULL);
    free(output);
}

static void check_json(char *output)
{
    json_t *parsed = json_loads(output, JSON_DECODE_INT_AS_REAL, NULL);
    assert(output[0] == '\0' || json_is_object(parsed));
    json_decref(parsed);
    free(output);
}

/* The page's own markup has no script, so one can only have come from a log. */
static void check_page(const char *path)
{
    FILE *file = fopen(path, "r");
    char *page = NULL;
    size_t room = 0;
    if (file != NULL) {
        ssize_t size = getdelim(&page, &room, '\0', file);
        assert(size > 0 && size < MAX_OUTPUT_SIZE && strstr(page, "<script") == NULL);
        free(page);
        fclose(file);
        unlink(path);
    }
}

static void write_logs(struct span input)
{
    for (int i = 0; i < MAX_LOGS; i++) {
        char name[NAME_MAX];
        snprintf(name, sizeof(name), "%d.jsonl", i);
        unlink(name);
        if (input.length > 0) {
            write_file(name, take_part(&input, '\f'));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int status = chdir(scratch_folder());
    assert(status == 0);
    write_logs(input_of(bytes, size));
    check_text(RUN(command_report, NULL));
    check_json(RUN(command_report, "--json"));
    check_text(RUN(command_report, "--html", "page.html"));
    check_page("page.html");
    check_text(RUN(command_trace, NULL));
    check_json(RUN(command_trace, "--json"));
    check_text(RUN(command_compare, NULL));
    check_json(RUN(command_compare, "--json"));
    return 0;
}
