#include "report/wording/wording.h"

#include "report/wording/nouns.h"
#include "report/wording/topics.h"

static void (*const WORDINGS[])(struct words *) = {
    [TOPIC_RACE] = word_race,
    [TOPIC_HOST_RACE] = word_host_race,
    [TOPIC_BAD_VALUE] = word_bad_value,
    [TOPIC_FAILED_CHECK] = word_failed_check,
    [TOPIC_UNEXPLAINED_STALL] = word_unexplained_stall,
    [TOPIC_HARMLESS] = word_harmless,
    [TOPIC_HEADROOM] = word_headroom,
    [TOPIC_UNDERFLOW] = word_underflow,
    [TOPIC_SPIKE] = word_spike,
    [TOPIC_UNWRITTEN] = word_unwritten,
    [TOPIC_MIXED_GARBAGE] = word_mixed_garbage,
    [TOPIC_FREED_GRAPH_BUFFER] = word_freed_graph_buffer,
    [TOPIC_NO_GRADIENT] = word_no_gradient,
    [TOPIC_OVERWRITTEN_GRADIENT] = word_overwritten_gradient,
    [TOPIC_DEVICE_FAULT] = word_device_fault,
};

static void name_actor(struct finding_access *access)
{
    struct text name = TEXT_IN(access->stream);
    if (access->actor == ACTOR_STREAM) {
        stream_describe(access->stream_label, &name);
    } else if (access->actor == ACTOR_HOST) {
        text_add(&name, "the host");
    }
}

void word_finding(struct finding *finding)
{
    const struct evidence *evidence = &finding->evidence;
    if (evidence->topic == TOPIC_NONE) {
        return;
    }
    for (size_t i = 0; i < finding->access_count; i++) {
        name_actor(&finding->accesses[i]);
    }
    struct words words = {finding, evidence, TEXT_IN(finding->message), TEXT_IN(finding->buffer),
                          TEXT_IN(finding->advice)};
    if (evidence->is_guess) {
        text_add(&words.message, "possibly: ");
    }
    WORDINGS[evidence->topic](&words);
    if (words.buffer.length == 0) {
        buffer_describe(&evidence->buffer, &words.buffer);
    }
}
