/* Whether the guard attaches to a process, its scan finds a NaN, and its hooks into PyTorch work.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "command/doctor/checks/checks.h"
#include "command/doctor/probes/probes.h"
#include "command/shell/preload.h"
#include "common/base/options.h"
#include "common/results/lost_hooks.h"

static const struct version OLDEST_DRIVER = {12, 0, 0};
static const struct version OLDEST_DRIVER_FOR_KERNELS = {12, 4, 0};
static const char UPGRADE_DRIVER[] = "upgrade to a driver for CUDA 12.4 or later";

static void check_preload(const char *entry)
{
    bool is_path = strchr(entry, '/') != NULL;
    if (!is_preloaded(entry)) {
        const char *reason = "it is not a library for this machine";
        if (!is_path) {
            reason = "it is in none of the loader's folders";
        } else if (access(entry, R_OK) != 0) {
            reason = strerror(errno);
        }
        add_result(RESULT_PROBLEM,
                   "give the whole path, with no space or colon, valid on every node",
                   "the loader cannot preload %s (%s), and runs a job %s", entry, reason,
                   is_guard_library(entry) ? "unguarded" : "without it");
    } else if (is_path && entry[0] != '/' && entry[0] != '$') {
        add_result(RESULT_WARNING, "give the whole path",
                   "%s is a relative path, which a process in another folder will not find", entry);
    }
}

void check_preloads(struct examination *examination)
{
    const char *watched = NULL;
    for (const char *rest = examination->user_preloads; rest != NULL;) {
        const char *entry = next_entry(&rest, ": ");
        if (entry[0] != '\0') {
            check_preload(entry);
        }
        if (watched != NULL && is_guard_library(entry)) {
            add_result(RESULT_WARNING, "put libguard.so first, or use 'guard run'",
                       "%s comes before the guard, which will miss calls to it", watched);
        } else if (watched == NULL && is_watched_library(basename(entry))) {
            watched = entry;
        }
    }
    if (!check_has_result()) {
        add_result(RESULT_OK, NULL, "%s",
                   examination->user_preloads != NULL ? "every library in LD_PRELOAD loads"
                                                      : "LD_PRELOAD is not set");
    }
}

static json_t *read_report(const char *folder, int seconds)
{
    struct child reader;
    child_start(&reader, (const char *[]){"/proc/self/exe", "report", folder, "--json", NULL},
                NULL);
    child_finish(&reader, seconds);
    const char *start = strchr(reader.output, '{');
    json_t *report = start != NULL ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    child_free(&reader);
    return report;
}

/* The clean buffer must have raised nothing. */
static bool has_only_planted_nan(const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings");
    const json_t *finding = json_array_get(findings, 0);
    return json_array_size(findings) == 1 &&
           strstr(string_field(finding, "message"), PLANTED_LABEL) != NULL &&
           number_field(json_object_get(finding, "element"), "offset") == PLANTED_INDEX;
}

static void judge_logs(const struct examination *examination, const struct child *probe,
                       const char *folder)
{
    json_t *report = read_report(folder, examination->seconds);
    const json_t *process = json_array_get(json_object_get(report, "processes"), 0);
    const char *words = child_line_with(probe, "guard: ");
    words = words != NULL ? phrase(" (%s)", words) : "";
    if (number_field(json_object_get(process, "coverage"), "copies") == 0) {
        add_result(RESULT_PROBLEM, "put libguard.so before any CUDA library in LD_PRELOAD",
                   "the guard saw no call of a process with %s%s", examination->guard_preload,
                   words);
    } else if (!has_only_planted_nan(report)) {
        add_result(RESULT_PROBLEM,
                   "use a libguard that was built for this GPU and driver; one built with CUDA 13 "
                   "needs a driver for CUDA 13",
                   "the guard attaches, but its scan missed a planted NaN%s", words);
    } else {
        add_result(RESULT_OK, NULL,
                   "the guard attaches, and its scan found a planted NaN on %sGPU 0",
                   examination->simulates ? "simulated " : "");
    }
    json_decref(report);
}

/* The user's options could stop the probe or silence its finding. */
static const char *const *guard_with_defaults(const struct examination *examination,
                                              const char *folder)
{
    static const char *settings[OPTION_COUNT + 3];
    settings[0] = examination->guard_preload;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        settings[1 + id] = OPTIONS[id].variable;
    }
    settings[1 + OPTION_COUNT] = phrase("%s=%s", OPTIONS[OPTION_DIR].variable, folder);
    return settings;
}

static void plant_nan(const struct examination *examination)
{
    const char *folder = phrase("%s/logs", examination->scratch);
    struct child probe;
    start_probe(&probe, "scan", NULL, guard_with_defaults(examination, folder));
    if (child_finish(&probe, examination->seconds)) {
        judge_logs(examination, &probe, folder);
    } else {
        const char *error = string_field(probe.facts, "error");
        add_result(RESULT_PROBLEM, driver_fix((int)number_field(probe.facts, "code")),
                   "a guarded program on GPU 0 %s",
                   error[0] != '\0' ? phrase("failed: %s", error) : child_ending(&probe));
    }
    child_free(&probe);
}

void check_guard(struct examination *examination)
{
    const char *driver = cuda_name(examination->driver);
    if (examination->guard_preload == NULL) {
        add_result(RESULT_PROBLEM, "install libguard again, in a path with no space or colon",
                   "there is no libguard.so beside this command that can be preloaded");
    } else if (examination->gpus == NULL) {
        add_result(RESULT_UNCHECKED, NULL, "there is no GPU to plant a NaN on");
    } else if (examination->scratch == NULL) {
        add_result(RESULT_UNCHECKED, SET_TMPDIR,
                   "there is no temporary folder for the guard's log");
    } else if (is_older(examination->driver, OLDEST_DRIVER)) {
        add_result(RESULT_PROBLEM, UPGRADE_DRIVER, "the guard does not run on a driver for %s",
                   driver);
    } else {
        plant_nan(examination);
        if (is_older(examination->driver, OLDEST_DRIVER_FOR_KERNELS)) {
            add_result(RESULT_WARNING, UPGRADE_DRIVER,
                       "on a driver for %s, the guard cannot check kernels", driver);
        }
    }
    if (option_choice_from_environment(OPTION_MODE) == MODE_OFF) {
        add_result(RESULT_WARNING, "unset it", "GUARD_MODE is off, so a job would not be checked");
    }
}

static void judge_hooks(const json_t *coverage)
{
    for (enum torch_hook hook = 0; hook < TORCH_HOOK_COUNT; hook++) {
        if (number_field(coverage, coverage_field((enum counter)(LOST_ALLOCATOR + hook))) != 0) {
            add_result(
                RESULT_WARNING,
                "use a libguard that is newer than this PyTorch, and PyTorch's own allocator",
                "PyTorch's %s hook is lost: %s", torch_hook_name(hook), torch_hook_loss(hook));
        }
    }
    if (!check_has_result()) {
        add_result(RESULT_OK, NULL, "all of the guard's hooks into PyTorch work");
    }
}

void check_hooks(struct examination *examination)
{
    if (examination->torch == NULL || examination->gpus == NULL ||
        examination->guard_preload == NULL || examination->scratch == NULL) {
        add_result(RESULT_UNCHECKED, NULL, "PyTorch cannot be run under the guard here");
        return;
    }
    const char *folder = phrase("%s/torch-logs", examination->scratch);
    struct child job;
    start_inquiry(&job, examination->python, "train", guard_with_defaults(examination, folder));
    if (child_finish(&job, examination->seconds)) {
        json_t *report = read_report(folder, examination->seconds);
        const json_t *process = json_array_get(json_object_get(report, "processes"), 0);
        const json_t *coverage = json_object_get(process, "coverage");
        if (number_field(coverage, "launches") > 0) {
            judge_hooks(coverage);
        }
        json_decref(report);
    }
    if (!check_has_result()) {
        add_result(RESULT_UNCHECKED, NULL, "a small job %s, with no report on the hooks",
                   child_ending(&job));
    }
    child_free(&job);
}
