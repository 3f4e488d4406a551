#include "report/text/render_control.h"

#include <inttypes.h>
#include <string.h>

static void add_span(struct text *text, struct step_span span)
{
    if (span.first == 0 && span.last == NO_LAST_STEP) {
        text_add(text, "from now on");
    } else if (span.last == NO_LAST_STEP) {
        text_add(text, "from step %u on", span.first);
    } else if (span.first == 0) {
        text_add(text, "for %" PRIu64 " ops, as no steps are known, or to the end of step %u",
                 (uint64_t)span.last * OPS_FOR_A_STEP, span.last);
    } else if (span.first == span.last) {
        text_add(text, "in step %u", span.first);
    } else {
        text_add(text, "in steps %u-%u", span.first, span.last);
    }
}

void render_control(struct text *text, const char *answer, bool is_full, bool is_traced,
                    struct step_span span)
{
    if (strcmp(answer, ANSWER_STAYS_FULL) == 0) {
        text_add(text, "a job that was started in full mode stays in it");
    } else if (strcmp(answer, ANSWER_TAKEN) != 0) {
        text_add(text, "the request was damaged");
    } else if (!is_full && !is_traced) {
        text_add(text, "back to watch mode");
    } else {
        text_add(text, "every op is %s ", is_traced ? "traced" : "scanned");
        add_span(text, span);
    }
}
