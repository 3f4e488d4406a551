#include "interpose/by_hand/answers.h"

#include "interpose/core/stage.h"
#include "reducers/engine.h"
#include "report/metrics.h"
#include "report/process.h"
#include "report/writer.h"

static void give(const struct libguard_answer *answer, void (*add)(struct text *))
{
    if (answer == NULL || answer->capacity == 0 || !guard_is_running()) {
        return;
    }
    engine_take_results();
    process_write_findings();
    struct text text = text_in(answer->bytes, answer->capacity);
    process_tell(add, &text);
}

void answer_findings(const struct libguard_answer *answer)
{
    give(answer, writer_list_findings);
}

void answer_metrics(const struct libguard_answer *answer)
{
    give(answer, metrics_add);
}
