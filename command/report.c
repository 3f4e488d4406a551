/* "guard report": the findings and the coverage of every process that logged to a folder. */
#include <stdio.h>
#include <stdlib.h>

#include "command/commands.h"
#include "command/follow/follow.h"
#include "command/html/html.h"
#include "command/merge/merge.h"
#include "command/metrics/prometheus.h"
#include "command/shell/console.h"
#include "command/shell/fail_on.h"
#include "command/shell/flags.h"
#include "command/text/print_report.h"
#include "common/base/message.h"
#include "common/base/options.h"
#include "report/text/render.h"

static const char HELP[] =
    "Usage: guard report [DIR] [--json | --html FILE] [--run NAME] [--all [--newest]]\n"
    "                    [--hang-after SECONDS] [--suppress FILE] [--fail-on error|warning]\n"
    "                    [--follow] [--prometheus FILE]\n"
    "\n"
    "Merges the logs of the newest run in DIR (default: GUARD_DIR, or guard-logs) and its\n"
    "subfolders. They may be compressed, or joined end to end.\n"
    "\n"
    "  --json       print {\"findings\": [...], \"processes\": [...]}\n"
    "  --html FILE  write one page that needs no network\n"
    "  --follow     print findings as they come, until the job has ended; if there is no\n"
    "               log yet, wait for one. With --json, each finding is a line\n"
    "  --prometheus FILE\n"
    "               also write metrics for a textfile collector, and with --follow keep\n"
    "               them up to date\n"
    "  --run NAME   read only the logs of that run\n"
    "  --all        print every run, every rank's findings and a line for each process;\n"
    "               with --json, add \"jobs\": which ranks of each were guarded\n"
    "  --newest     with --all, still leave out the older runs\n"
    "  --hang-after SECONDS\n"
    "               a job that has waited this long for an idle rank has hung\n"
    "               (default: 3600 while it runs, and 600 once it is over)\n"
    "  --suppress FILE\n"
    "               apply its kind: rules to the findings that only the report makes\n"
    "               (default: GUARD_SUPPRESS)\n"
    "  --fail-on error|warning\n"
    "               with warning, the status is 1 for warnings too (default: error)\n"
    "\n"
    "Exit status: 0 clean, 1 errors found, 2 logs unreadable or no process was guarded.\n";

struct request {
    const char *run;
    const char *page;
    const char *metrics;
    bool follows;
    bool as_json;
    bool wants_all;
    bool wants_newest;
    int64_t hang_seconds;
    enum severity fail_on;
};

/* Programs may rely on there being just two keys, so the third has to be asked for. */
static void print_as_json(const struct merged *merged, bool with_jobs)
{
    print_json(json_pack("{s:O,s:O,s:O*}", "findings", merged->findings, "processes",
                         merged->processes, "jobs", with_jobs ? merged->jobs : NULL));
}

static bool read_folder(const char *folder, const struct request *request, struct merged *merged)
{
    struct choice choice = {request->run,
                            .wants_every_run = request->wants_all && !request->wants_newest};
    if (request->follows) {
        struct following following = {folder, choice, request->hang_seconds, request->as_json,
                                      request->metrics};
        return follow(&following, merged);
    }
    struct log_paths paths = {0};
    log_paths_add(&paths, folder);
    merge_logs(&paths, choice, request->hang_seconds, merged);
    log_paths_free(&paths);
    return true;
}

static void print_merged(const struct merged *merged, const struct request *request)
{
    bool is_empty = json_array_size(merged->processes) == 0;
    if ((request->as_json || request->follows) && json_array_size(merged->older_runs) > 0) {
        struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
        add_older_runs(&line, merged);
        message("%s", line.bytes);
    }
    if (request->follows) {
        if (!is_empty && !request->as_json) {
            print_closing(merged, request->wants_all);
        }
    } else if (request->as_json) {
        print_as_json(merged, request->wants_all);
    } else if (!is_empty && request->page == NULL) {
        print_report(merged, request->wants_all);
    }
}

static int report(const char *folder, const struct request *request)
{
    const char *run = request->run;
    const char *page = request->page;
    struct merged merged;
    if (!read_folder(folder, request, &merged)) {
        merged_free(&merged);
        return finish_output(STATUS_TROUBLE);
    }
    bool is_empty = json_array_size(merged.processes) == 0;
    if (is_empty && !merged.is_incomplete) {
        message("no process was guarded: %s holds no logs%s", folder,
                run != NULL ? " of that run" : "");
    }
    print_merged(&merged, request);
    int status = is_empty || merged.is_incomplete ? STATUS_TROUBLE : STATUS_CLEAN;
    if (has_failing_finding(merged.totals, request->fail_on)) {
        status = STATUS_ERRORS_FOUND;
    }
    if (page != NULL && !is_empty && !html_write(&merged, folder, page)) {
        status = STATUS_TROUBLE;
    }
    if (request->metrics != NULL && !prometheus_write(&merged, folder, run, request->metrics)) {
        status = STATUS_TROUBLE;
    }
    merged_free(&merged);
    return finish_output(status);
}

int command_report(int count, char **arguments)
{
    struct request request = {.hang_seconds = DEFAULT_HANG_SECONDS, .fail_on = SEVERITY_ERROR};
    const char *rules = NULL;
    const struct flag flags[] = {
        {"all", .is_given = &request.wants_all},
        {"fail-on", .take = take_fail_on, .context = &request.fail_on},
        {"follow", .is_given = &request.follows},
        {"hang-after", .number = &request.hang_seconds, .most = INT32_MAX},
        {"html", .text = &request.page},
        {"json", .is_given = &request.as_json},
        {"newest", .is_given = &request.wants_newest},
        {"prometheus", .text = &request.metrics},
        {"run", .text = &request.run},
        {"suppress", .text = &rules},
    };
    int first =
        read_flags(count, arguments, (struct syntax){HELP, flags, .flag_count = COUNT_OF(flags)});
    if (rules != NULL) {
        setenv(OPTIONS[OPTION_SUPPRESS].variable, rules, 1);
    }
    if (count - first > 1) {
        message("'guard report' reads one folder");
        return STATUS_TROUBLE;
    }
    if (request.as_json && request.page != NULL) {
        message("'guard report' takes --json or --html, not both");
        return STATUS_TROUBLE;
    }
    return report(first < count ? arguments[first] : option_from_environment(OPTION_DIR), &request);
}
