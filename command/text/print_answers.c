#include "command/text/print_answers.h"

#include "command/ranks/rank_list.h"
#include "command/shell/console.h"
#include "report/text/render.h"
#include "report/text/render_control.h"

enum {
    SHOWN_ANSWERS = 4 /* of each process */
};

void group_by_answer(json_t *groups, const json_t *answer, int rank)
{
    struct step_span span = {(uint32_t)number_field(answer, "first_step"), NO_LAST_STEP};
    if (has_field(answer, "last_step")) {
        span.last = (uint32_t)number_field(answer, "last_step");
    }
    struct text words = TEXT_OF_SIZE(CONTROL_SIZE);
    render_control(&words, string_field(answer, "answer"), flag_field(answer, "full"),
                   flag_field(answer, "trace"), span);
    rank_list_add(groups, words.bytes, rank);
}

void print_groups(json_t *groups, const char *margin)
{
    const char *words = NULL;
    json_t *ranks = NULL;
    json_object_foreach(groups, words, ranks)
    {
        struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
        rank_list_tidy(ranks);
        text_add(&line, "%s", margin);
        text_add_ranks(&line, ranks);
        text_add(&line, ": %s", words);
        print_line(line.bytes);
    }
}

void print_past_answers(const json_t *processes)
{
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        const json_t *answers = json_object_get(process, "controls");
        size_t count = json_array_size(answers);
        for (size_t j = count - min_u64(count, SHOWN_ANSWERS); j < count; j++) {
            group_by_answer(groups, json_array_get(answers, j), (int)number_field(process, "rank"));
        }
    }
    print_groups(groups, "guard ctl asked ");
    json_decref(groups);
}
