/* "guard trace": prints the traced ops of each process in the order of issue. */

#include "command/commands.h"
#include "command/shell/console.h"
#include "command/shell/flags.h"
#include "command/traces/traces.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/options.h"

static const char HELP[] =
    "Usage: guard trace [DIR] [--step N] [--rank R] [--run NAME] [--json]\n"
    "\n"
    "Prints the ops that 'guard run --trace STEPS' logged in DIR (default: GUARD_DIR, or\n"
    "guard-logs), in the order of issue, with the statistics of their tensors.\n"
    "\n"
    "  --step N     only that step\n"
    "  --rank R     only that rank\n"
    "  --run NAME   only that run\n"
    "  --json       print {\"traces\": [{\"process\": ..., \"ops\": [...]}, ...]}\n"
    "\n"
    "Exit status: 0, or 2 if there is no such op or some are missing or unreadable.\n";

enum {
    ANY = -1
};

struct request {
    const char *run;
    int64_t step;
    int64_t rank;
    bool as_json;
};

static bool is_wanted(const struct request *request, const struct op_place *place)
{
    return request->step == ANY || request->step == place->step;
}

static bool has_wanted_ops(const struct request *request, const struct trace *trace)
{
    return (request->rank == ANY || request->rank == trace->rank) &&
           (request->step == ANY || trace_step_from(trace, request->step) == request->step);
}

static void print_opening(const struct trace *trace, const struct op_table *table, bool as_json)
{
    if (as_json) {
        printf("{\"process\": ");
        json_dumpf(trace->process, stdout, 0);
        printf(", \"ops\": [");
        return;
    }
    printf("rank %d (", trace->rank);
    print_name(string_field(trace->process, "host"));
    printf(", pid %lld)%s", (long long)number_field(trace->process, "pid"),
           trace->run[0] != '\0' ? ", run " : "");
    print_name(trace->run);
    print_table_head(table);
}

static void print_op(const json_t *record, struct op_table *table, bool as_json)
{
    if (as_json) {
        fputs(table->has_rows ? ",\n" : "\n", stdout);
        json_dumpf(record, stdout, 0);
        table->has_rows = true;
        return;
    }
    struct described_op op = op_from(record);
    print_table_op(table, &op);
    heap_free(op.tensors);
}

/* Returns whether it was whole. */
static bool print_trace(const struct request *request, const struct trace *trace)
{
    struct op_table table = {.margin = "", .shows_indices = true};
    FILE *log = trace_open(trace);
    bool is_whole = log != NULL;
    print_opening(trace, &table, request->as_json);
    for (size_t i = 0; log != NULL && i < trace->ops.count; i++) {
        if (!is_wanted(request, &trace->ops.items[i])) {
            continue;
        }
        json_t *record = trace_read_op(trace, log, &trace->ops.items[i]);
        if (record != NULL) {
            print_op(record, &table, request->as_json);
        }
        is_whole = is_whole && record != NULL;
        json_decref(record);
    }
    fputs(request->as_json ? "\n]}" : "\n", stdout);
    if (log != NULL) {
        fclose(log);
    }
    if (request->step == ANY ? json_array_size(trace->losses) > 0
                             : trace_has_lost(trace, (uint32_t)request->step)) {
        message("rank %d dropped ops that came faster than it could write them", trace->rank);
        return false;
    }
    return is_whole;
}

static int print_traces(const struct request *request, const char *folder)
{
    struct traces traces = traces_read(folder, request->run);
    bool is_whole = !traces.is_incomplete;
    size_t printed = 0;
    fputs(request->as_json ? "{\"traces\": [" : "", stdout);
    for (size_t i = 0; i < traces.count; i++) {
        if (!has_wanted_ops(request, &traces.items[i])) {
            continue;
        }
        if (printed++ > 0) {
            fputs(request->as_json ? ",\n" : "\n", stdout);
        }
        is_whole = print_trace(request, &traces.items[i]) && is_whole;
    }
    fputs(request->as_json ? "]}\n" : "", stdout);
    if (printed == 0 && traces.count > 0) {
        message("%s holds traces, but none of that step or rank", folder);
    }
    traces_free(&traces);
    return finish_output(printed > 0 && is_whole ? STATUS_CLEAN : STATUS_TROUBLE);
}

int command_trace(int count, char **arguments)
{
    struct request request = {.step = ANY, .rank = ANY};
    const struct flag flags[] = {
        {"json", .is_given = &request.as_json},
        {"rank", .number = &request.rank, .most = INT32_MAX},
        {"run", .text = &request.run},
        {"step", .number = &request.step, .most = UINT32_MAX},
    };
    int first =
        read_flags(count, arguments, (struct syntax){HELP, flags, .flag_count = COUNT_OF(flags)});
    if (count - first > 1) {
        message("'guard trace' reads one folder");
        return STATUS_TROUBLE;
    }
    return print_traces(&request,
                        first < count ? arguments[first] : option_from_environment(OPTION_DIR));
}
