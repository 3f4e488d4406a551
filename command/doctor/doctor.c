/* "guard doctor": what would go wrong before training starts, each with its fix. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/commands.h"
#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"
#include "command/doctor/ranks/meeting.h"
#include "command/shell/flags.h"
#include "command/shell/preload.h"
#include "common/base/message.h"

enum {
    DEFAULT_SECONDS = 120,
    MAX_SECONDS = 86400
};

static const char HELP[] =
    "Usage: guard doctor [OPTION]...\n"
    "       LAUNCHER guard doctor --nccl [OPTION]...\n"
    "\n"
    "Checks the driver, PyTorch, LD_LIBRARY_PATH, the toolkit, the host's compiler, the GPU's\n"
    "architecture, NCCL and the guard itself, and says how to fix what is wrong.\n"
    "\n"
    "  --python PATH       the job's Python (default: python or python3 on PATH)\n"
    "  --json              print {\"checks\": [...]}\n"
    "  --timeout SECONDS   the limit for each step, or for all of --nccl (default: 120)\n"
    "  --sim[=GPUS]        use that many simulated GPUs (default: 1)\n"
    "  --nccl              check instead that every rank can allocate and all-reduce; run it with\n"
    "                      srun, mpirun, torchrun --no-python or deepspeed --no_python\n"
    "  --dir DIR           for --nccl: a folder that all ranks share (default: the current one)\n"
    "\n"
    "Exit status: 0 no problem found, 1 problems found, 2 the doctor could not run.\n";

static const struct {
    const char *name;
    void (*run)(struct examination *examination);
} CHECKS[] = {
    {"driver", check_driver},
    {"pytorch", check_pytorch},
    {"library-path", check_library_path},
    {"toolkit", check_toolkit},
    {"compiler", check_compiler},
    {"architecture", check_architecture},
    {"arch-list", check_arch_list},
    {"nccl", check_nccl},
    {"preload", check_preloads},
    {"guard", check_guard},
    {"hooks", check_hooks},
};

static const struct {
    const char *name;
    int (*run)(const char *argument);
} PROBES[] = {
    {"driver", probe_driver},
    {"scan", probe_scan},
    {"nccl", probe_nccl},
    {"rank", probe_rank},
};

struct request {
    struct examination examination;
    bool wants_ranks;
    bool as_json;
    const char *folder;
    const char *probe;
    const char *probe_argument;
};

static bool parse_flags(int count, char **arguments, struct request *request)
{
    int64_t seconds = DEFAULT_SECONDS;
    const struct flag flags[] = {
        {"dir", .text = &request->folder},
        {"json", .is_given = &request->as_json},
        {.name = "local_rank"}, /* from a script that passes on what deepspeed gave it */
        {"nccl", .is_given = &request->wants_ranks},
        {"probe", .text = &request->probe},
        {"python", .text = &request->examination.python},
        {"sim", .is_given = &request->examination.simulates, .take = set_simulated_gpus},
        {"timeout", .number = &seconds, .least = 1, .most = MAX_SECONDS},
    };
    /* Before getopt moves them apart. */
    for (int i = 1; i < count; i++) {
        if (is_stray_gpu_count(arguments[i - 1], arguments[i])) {
            return false;
        }
    }
    int first =
        read_flags(count, arguments, (struct syntax){HELP, flags, .flag_count = COUNT_OF(flags)});
    request->examination.seconds = (int)seconds;
    request->probe_argument = arguments[first];
    if (first < count && request->probe == NULL) {
        message("'guard doctor' takes no argument like '%s'; see 'guard doctor --help'",
                arguments[first]);
        return false;
    }
    if (request->folder != NULL && !request->wants_ranks) {
        message("--dir is for --nccl");
        return false;
    }
    return true;
}

static int run_probe(const char *name, const char *argument)
{
    for (size_t i = 0; i < COUNT_OF(PROBES); i++) {
        if (strcmp(name, PROBES[i].name) == 0) {
            return PROBES[i].run(argument);
        }
    }
    message("--probe is for the doctor's own use");
    return STATUS_TROUBLE;
}

static bool can_run(const char *program)
{
    return strchr(program, '/') != NULL ? access(program, X_OK) == 0
                                        : find_on_path(program) != NULL;
}

static int examine_machine(struct examination *examination)
{
    const char *temporary = variable("TMPDIR") != NULL ? variable("TMPDIR") : P_tmpdir;
    examination->scratch = mkdtemp((char *)phrase("%s/guard-doctor-XXXXXX", temporary));
    for (size_t i = 0; i < COUNT_OF(CHECKS) && interrupting_signal() == 0; i++) {
        begin_check(CHECKS[i].name);
        CHECKS[i].run(examination);
    }
    if (examination->scratch != NULL) {
        remove_tree(examination->scratch);
    }
    json_decref(examination->gpus);
    json_decref(examination->torch);
    if (interrupting_signal() != 0) {
        signal(interrupting_signal(), SIG_DFL);
        raise(interrupting_signal());
    }
    return results_end();
}

int command_doctor(int count, char **arguments)
{
    struct request request = {0};
    struct examination *examination = &request.examination;
    if (!parse_flags(count, arguments, &request)) {
        return STATUS_TROUBLE;
    }
    if (request.probe != NULL) {
        return run_probe(request.probe, request.probe_argument);
    }
    if (examination->python == NULL) {
        const char *python = find_on_path("python");
        examination->python = python != NULL ? python : find_on_path("python3");
    } else if (!request.wants_ranks && !can_run(examination->python)) {
        /* Among ranks, it is the verdict that names the node that lacks it. */
        message("--python: '%s' is not a program", examination->python);
        return STATUS_TROUBLE;
    }
    if (variable("LD_PRELOAD") != NULL) {
        examination->user_preloads = phrase("%s", variable("LD_PRELOAD"));
    }
    examination->guard_preload = arrange_preloads(examination->simulates);
    if (examination->guard_preload == NULL && examination->simulates) {
        return STATUS_TROUBLE;
    }
    /* The driver would keep compiled PTX in the home folder. */
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    catch_interruptions();
    results_begin(request.as_json);
    return request.wants_ranks
               ? examine_ranks(examination, request.folder != NULL ? request.folder : ".")
               : examine_machine(examination);
}
