#include "command/control/outcome.h"

#include <string.h>

#include "command/ranks/jobs.h"
#include "command/ranks/rank_list.h"
#include "command/shell/console.h"
#include "command/text/print_answers.h"
#include "command/text/print_report.h"

static void group_by_silence(json_t *groups, const struct delivery *delivery)
{
    struct text words = TEXT_OF_SIZE(CONTROL_SIZE);
    if (delivery->error != 0) {
        text_add(&words, "cannot write beside the log: %s", strerror(delivery->error));
    } else if (delivery->has_ended) {
        text_add(&words, "ended");
    } else if (delivery->process->is_suspended) {
        text_add(&words, "suspended");
    } else if (delivery->shows_life) {
        text_add(&words, "no answer in time");
    } else {
        text_add(&words, "no sign of life");
    }
    rank_list_add(groups, words.bytes, delivery->process->rank);
}

static size_t count_ranks(json_t *groups)
{
    size_t count = 0;
    const char *words = NULL;
    json_t *ranks = NULL;
    json_object_foreach(groups, words, ranks)
    {
        count += json_array_size(ranks);
    }
    return count;
}

static void print_outcome(const struct job *job, json_t *takers, json_t *others)
{
    json_t *described = describe_job(job);
    json_t *unguarded = json_object_get(described, "unguarded_ranks");
    if (json_array_size(unguarded) > 0) {
        json_object_set(others, "no log in this folder", unguarded);
    }
    size_t total = count_ranks(takers) + count_ranks(others);
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    add_job_name(&line, described, job->number);
    text_add(&line, ": %zu of %zu rank%s took it", count_ranks(takers), total,
             total == 1 ? "" : "s");
    print_line(line.bytes);
    print_groups(takers, "  ");
    print_groups(others, "  not ");
    if (json_object_size(takers) > 1) {
        puts("  their steps differ, since some got it late; --from STEP names one further ahead");
    }
    json_decref(described);
}

enum job_outcome print_job_outcome(const struct job *job, const struct delivery *deliveries)
{
    json_t *takers = json_object();
    json_t *others = json_object();
    bool was_asked = false;
    bool shows_life = false;
    for (const struct delivery *one = deliveries; one < deliveries + job->ranks.count; one++) {
        was_asked |= one->path != NULL || one->error != 0;
        shows_life |= one->shows_life || one->error != 0;
        if (one->answer == NULL) {
            group_by_silence(others, one);
        } else {
            bool took_it = field_is(one->answer, "answer", ANSWER_TAKEN);
            group_by_answer(took_it ? takers : others, one->answer, one->process->rank);
        }
    }
    if (was_asked) {
        print_outcome(job, takers, others);
    }
    bool all_took_it = json_object_size(others) == 0;
    json_decref(takers);
    json_decref(others);
    if (!shows_life) {
        return JOB_IS_OVER;
    }
    return all_took_it ? JOB_TOOK_IT : JOB_DID_NOT_ALL_TAKE_IT;
}
