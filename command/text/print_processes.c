#include "command/text/print_processes.h"

#include "command/ranks/draft.h"
#include "command/shell/console.h"
#include "command/text/print_answers.h"
#include "report/text/render.h"

enum {
    SHOWN_ODD_PROCESSES = 4
};

static const char *const STATE_PHRASES[STATE_COUNT] = {
    [STATE_UNKNOWN] = "still running or killed",
    [STATE_FINISHED] = "finished",
    [STATE_EXITED] = "left through _exit",
    [STATE_INTERRUPTED] = "interrupted",
    [STATE_RUNNING] = "still running",
    [STATE_WAITING] = "waiting for another rank",
    [STATE_KILLED] = "killed",
    [STATE_TERMINATED] = "ended after another rank's failure",
};

static enum state state_of(const json_t *process)
{
    enum state state = STATE_COUNT - 1;
    while (state > STATE_UNKNOWN && !field_is(process, "state", state_name(state))) {
        state--;
    }
    return state;
}

const char *state_phrase_of(const json_t *process)
{
    if (state_of(process) == STATE_KILLED && has_cut_log(process)) {
        return "its log could not grow";
    }
    return STATE_PHRASES[state_of(process)];
}

void add_coverage_of(const json_t *process, struct coverage *sum)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        sum->counts[counter] +=
            (uint64_t)number_field(json_object_get(process, "coverage"), coverage_field(counter));
    }
}

static void print_suppression(const char *rule, json_int_t hits)
{
    printf("  %lld suppressed by ", (long long)hits);
    print_line(rule);
}

void add_last_moment(struct text *line, const json_t *process)
{
    const json_t *pulse = json_object_get(process, "last_seen");
    if (state_of(process) == STATE_FINISHED || string_field(pulse, "op")[0] == '\0') {
        return;
    }
    text_add(line, "last seen at %s", string_field(pulse, "op"));
    if (number_field(pulse, "step") != 0) {
        text_add(line, " in step %lld", (long long)number_field(pulse, "step"));
    }
    text_add(line, ", holding ");
    text_add_memory(line, process);
}

void add_process_name(struct text *line, const json_t *process)
{
    const char *role = string_field(process, "role");
    if (strcmp(role, "launcher") == 0) {
        text_add(line, "launcher");
    } else {
        text_add(line, "%srank %lld", strcmp(role, "worker") == 0 ? "worker of " : "",
                 (long long)number_field(process, "rank"));
    }
}

static void print_last_moment(const json_t *process)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    add_last_moment(&line, process);
    if (line.length > 0) {
        printf("  ");
        print_line(line.bytes);
    }
}

static void print_process(const json_t *process, bool names_job)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    enum state state = state_of(process);
    add_process_name(&line, process);
    text_add(&line, " (%s, pid %lld", string_field(process, "host"),
             (long long)number_field(process, "pid"));
    if (names_job) {
        text_add(&line, ", job %lld", (long long)number_field(process, "job"));
    }
    text_add(&line, "): ");
    json_int_t status = number_field(process, "exit_status");
    if (state == STATE_EXITED && status != 0) {
        text_add(&line, "%s with status %lld; when it last wrote, it ", STATE_PHRASES[state],
                 (long long)status);
    } else if (state != STATE_FINISHED) {
        text_add(&line, "%s; when it last wrote, it ", state_phrase_of(process));
    } else if (status != 0) {
        text_add(&line, "exited with status %lld; it ", (long long)status);
    }
    struct coverage coverage = {0};
    add_coverage_of(process, &coverage);
    render_coverage(&line, &coverage, has_cut_log(process));
    if (string_field(process, "gave_up")[0] != '\0') {
        text_add(&line, "; stopped early: %s", string_field(process, "gave_up"));
    }
    print_line(line.bytes);
    print_last_moment(process);
}

static void print_each(const struct merged *merged)
{
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        const json_t *suppressions = json_object_get(process, "suppressions");
        print_process(process, json_array_size(merged->jobs) > 1);
        for (size_t j = 0; j < json_array_size(suppressions); j++) {
            const json_t *suppression = json_array_get(suppressions, j);
            print_suppression(string_field(suppression, "rule"), number_field(suppression, "hits"));
        }
    }
}

static void print_state(const json_t *processes, enum state state)
{
    json_t *ranks = json_array();
    struct coverage sum = {0};
    size_t count = 0;
    bool is_cut_short = false;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (state_of(process) == state) {
            json_array_append_new(ranks, json_integer(number_field(process, "rank")));
            add_coverage_of(process, &sum);
            is_cut_short |= has_cut_log(process);
            count++;
        }
    }
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    rank_list_tidy(ranks);
    text_add(&line, "%zu %s (", count, STATE_PHRASES[state]);
    text_add_ranks(&line, ranks);
    text_add(&line, "): %s", count > 1 ? "together they " : "");
    render_coverage(&line, &sum, is_cut_short);
    if (count > 0) {
        puts(line.bytes);
    }
    json_decref(ranks);
}

static void print_summed_suppressions(const json_t *processes)
{
    json_t *sums = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *all = json_object_get(json_array_get(processes, i), "suppressions");
        for (size_t j = 0; j < json_array_size(all); j++) {
            const char *rule = string_field(json_array_get(all, j), "rule");
            add_to_field(sums, rule, (uint64_t)number_field(json_array_get(all, j), "hits"));
        }
    }
    const char *rule = NULL;
    json_t *hits = NULL;
    json_object_foreach(sums, rule, hits)
    {
        print_suppression(rule, json_integer_value(hits));
    }
    json_decref(sums);
}

static void print_unknown_ops(const json_t *processes)
{
    json_t *printed = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *names = json_object_get(json_array_get(processes, i), "unknown_op_names");
        for (size_t j = 0; j < json_array_size(names); j++) {
            const char *name = json_string_value(json_array_get(names, j));
            if (name != NULL && !has_field(printed, name) &&
                json_object_size(printed) < NAMED_UNKNOWN_OPS) {
                printf(json_object_size(printed) == 0 ? "ops of unknown footprint: " : ", ");
                print_name(name);
                json_object_set_new(printed, name, json_true());
            }
        }
    }
    printf("%s", json_object_size(printed) > 0 ? "\n" : "");
    json_decref(printed);
}

const char *flags_for_all(const struct merged *merged)
{
    return json_array_size(merged->older_runs) > 0 ? "--all --newest" : "--all";
}

void print_processes(const struct merged *merged, bool shows_all)
{
    print_unknown_ops(merged->processes);
    print_past_answers(merged->processes);
    if (shows_all) {
        print_each(merged);
        return;
    }
    for (enum state state = 0; state < STATE_COUNT; state++) {
        print_state(merged->processes, state);
    }
    print_summed_suppressions(merged->processes);
    size_t shown = 0;
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        bool is_odd = state_of(process) == STATE_KILLED || string_field(process, "gave_up")[0] ||
                      number_field(process, "exit_status") != 0;
        if (is_odd && shown++ < SHOWN_ODD_PROCESSES) {
            print_process(process, json_array_size(merged->jobs) > 1);
        }
    }
    printf("%s gives each process a line\n", flags_for_all(merged));
}
