/* "guard ctl": turns the guard up, or down again, in a job that is running. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "command/commands.h"
#include "command/control/outcome.h"
#include "command/control/pace.h"
#include "command/merge/read_folder.h"
#include "command/ranks/jobs.h"
#include "command/ranks/joined_communicators.h"
#include "command/shell/console.h"
#include "command/shell/flags.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "common/system/system.h"

static const char HELP[] =
    "Usage: guard ctl [DIR] [--mode full|watch] [--trace] [--steps N] [--from STEP]\n"
    "                 [--run NAME] [--wait SECONDS]\n"
    "\n"
    "Asks every rank that is running and logs to DIR (default: GUARD_DIR, or guard-logs) to\n"
    "check more, and says which ranks took it. Each looks for a request every 5 seconds.\n"
    "\n"
    "  --mode full     scan every op\n"
    "  --mode watch    call off what was asked before, traces too\n"
    "  --trace         scan and log every op, for 'guard trace' and 'guard compare'\n"
    "  --steps N       for so many steps (default: 3 with --trace, and else no end);\n"
    "                  in a job whose steps are not known, 10000 ops count as one\n"
    "  --from STEP     begin with that step (default: the first that all ranks can make)\n"
    "  --run NAME      ask only the ranks of that run\n"
    "  --wait SECONDS  then withdraw it from the ranks that have not answered (default: 20)\n"
    "\n"
    "Exit status: 0 every rank took it, 1 some or all did not, 2 no job is running.\n";

enum {
    DEFAULT_TRACED_STEPS = 3,
    DEFAULT_WAIT_SECONDS = 20,
    POLL_MICROSECONDS = 250000,
    MILLISECONDS_FOR_A_REQUEST = 2 /* to write its file on a file server */
};

struct request {
    const char *mode;
    const char *run;
    bool wants_trace;
    int64_t steps;
    int64_t first_step;
    int64_t wait_seconds;
};

typedef ARRAY_OF(struct delivery) delivery_array;

static volatile sig_atomic_t is_interrupted;

static void note_interruption(int number)
{
    (void)number;
    is_interrupted = true;
}

static struct folder read_jobs(const char *place, const char *run)
{
    struct log_paths paths = {0};
    log_paths_add(&paths, place);
    bool is_incomplete = false;
    struct folder folder = folder_read(&paths, run, &is_incomplete);
    log_paths_free(&paths);
    join_communicators(&folder);
    find_jobs(&folder);
    return folder;
}

static delivery_array send_to_all(const struct folder *folder, struct control control)
{
    int64_t delay = (int64_t)folder->processes.count * MILLISECONDS_FOR_A_REQUEST;
    delivery_array deliveries = {0};
    for (size_t i = 0; i < folder->jobs.count; i++) {
        const struct job *job = folder->jobs.items[i];
        struct control own = control;
        if (own.first_step == 0 && own.steps != 0) {
            own.first_step = common_step_for(job, delay);
        }
        for (size_t j = 0; j < job->ranks.count; j++) {
            APPEND(deliveries, delivery_send(job->ranks.items[j], own));
        }
    }
    return deliveries;
}

static size_t count_awaited(const delivery_array *deliveries)
{
    size_t count = 0;
    for (size_t i = 0; i < deliveries->count; i++) {
        count += delivery_is_awaited(&deliveries->items[i]);
    }
    return count;
}

/* No request stays behind, so a rank that is said not to have taken it does not do so later. */
static void await_answers(const delivery_array *deliveries, int64_t seconds)
{
    int64_t deadline = milliseconds_on(CLOCK_MONOTONIC) + seconds * MILLISECONDS_PER_SECOND;
    size_t awaited = count_awaited(deliveries);
    if (awaited > 0 && isatty(STDERR_FILENO)) {
        message("waiting for %zu rank%s to answer", awaited, awaited == 1 ? "" : "s");
    }
    while (awaited > 0 && !is_interrupted && milliseconds_on(CLOCK_MONOTONIC) < deadline) {
        usleep(POLL_MICROSECONDS);
        awaited = count_awaited(deliveries);
    }
    for (size_t i = 0; i < deliveries->count; i++) {
        delivery_withdraw(&deliveries->items[i]);
    }
    if (awaited > 0) {
        usleep(POLL_MICROSECONDS); /* for one that had just read it */
        count_awaited(deliveries);
    }
}

static int print_outcomes(const struct folder *folder, const struct delivery *deliveries)
{
    int status = STATUS_TROUBLE;
    for (size_t i = 0; i < folder->jobs.count; i++) {
        enum job_outcome outcome = print_job_outcome(folder->jobs.items[i], deliveries);
        deliveries += folder->jobs.items[i]->ranks.count;
        if (outcome != JOB_IS_OVER && status != STATUS_NOT_TAKEN) {
            status = outcome == JOB_TOOK_IT ? STATUS_CLEAN : STATUS_NOT_TAKEN;
        }
    }
    return status;
}

static int ask(const char *place, const struct request *request, struct control control)
{
    struct folder folder = read_jobs(place, request->run);
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
    signal(SIGHUP, note_interruption);
    delivery_array deliveries = send_to_all(&folder, control);
    await_answers(&deliveries, request->wait_seconds);
    int status = print_outcomes(&folder, deliveries.items);
    if (status == STATUS_TROUBLE) {
        message("no job%s that logs to %s is running", request->run != NULL ? " of that run" : "",
                place);
    }
    for (size_t i = 0; i < deliveries.count; i++) {
        delivery_free(&deliveries.items[i]);
    }
    heap_free(deliveries.items);
    folder_close(&folder);
    return finish_output(status);
}

static bool asks_for(const struct request *request, const char *mode)
{
    return request->mode != NULL && strcasecmp(request->mode, mode) == 0;
}

static const char *mistake_in(const struct request *request)
{
    if (request->mode == NULL) {
        return request->wants_trace ? NULL : "'guard ctl' needs --mode or --trace";
    }
    if (!asks_for(request, "watch")) {
        return asks_for(request, "full") ? NULL : "--mode takes full or watch";
    }
    bool has_more = request->wants_trace || request->steps != 0 || request->first_step != 0;
    return has_more ? "--mode watch holds at once, and takes no --trace, --steps or --from" : NULL;
}

static struct control control_for(const struct request *request)
{
    bool takes_default = request->wants_trace && request->steps == 0;
    return (struct control){
        .id = hash_mix(hash_mix(0, (uint64_t)milliseconds_on(CLOCK_REALTIME)), (uint64_t)getpid()),
        .wants_full = asks_for(request, "full"),
        .wants_trace = request->wants_trace,
        .first_step = (uint32_t)request->first_step,
        .steps = takes_default ? DEFAULT_TRACED_STEPS : (uint32_t)request->steps,
    };
}

int command_ctl(int count, char **arguments)
{
    struct request request = {.wait_seconds = DEFAULT_WAIT_SECONDS};
    const struct flag flags[] = {
        {"from", .number = &request.first_step, .least = 1, .most = INT32_MAX},
        {"mode", .text = &request.mode},
        {"run", .text = &request.run},
        {"steps", .number = &request.steps, .least = 1, .most = INT32_MAX},
        {"trace", .is_given = &request.wants_trace},
        {"wait", .number = &request.wait_seconds, .least = 1, .most = INT32_MAX},
    };
    int first =
        read_flags(count, arguments, (struct syntax){HELP, flags, .flag_count = COUNT_OF(flags)});
    const char *mistake = count - first > 1 ? "'guard ctl' takes one folder" : mistake_in(&request);
    if (mistake != NULL) {
        message("%s; see 'guard ctl --help'", mistake);
        return STATUS_TROUBLE;
    }
    const char *place = first < count ? arguments[first] : option_from_environment(OPTION_DIR);
    return ask(place, &request, control_for(&request));
}
