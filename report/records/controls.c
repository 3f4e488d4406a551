#include "report/records/controls.h"

#include <string.h>

#include "common/base/message.h"
#include "common/model/control.h"
#include "reducers/findings/trace_queue.h"
#include "reducers/sampling/watch.h"
#include "report/log/record.h"
#include "report/text/render_control.h"

/* Only whole steps count, so a process that is too late for the first begins with its next. */
static struct step_span span_for(const struct control *control)
{
    uint32_t current = current_step();
    uint64_t next = current != 0 ? (uint64_t)step_number(current) + 1 : 0;
    uint64_t first = min_u64(max_u64(control->first_step, next), NO_LAST_STEP);
    uint64_t last = control->steps != 0 ? max_u64(first, 1) + control->steps - 1 : NO_LAST_STEP;
    return (struct step_span){(uint32_t)first, (uint32_t)min_u64(last, NO_LAST_STEP)};
}

static void apply(const struct control *control, struct step_span span)
{
    bool calls_off = !control->wants_full && !control->wants_trace;
    if (control->wants_full || calls_off) {
        watch_turn_up(span);
    }
    if (control->wants_trace || calls_off) {
        trace_turn_up(span);
    }
}

/* Not as a message, of which there may be only so many. */
static void print_answer(const char *answer, const struct control *control, struct step_span span,
                         int rank)
{
    struct text line = TEXT_OF_SIZE(CONTROL_SIZE);
    text_add(&line, "guard: rank %d, asked by guard ctl: ", rank);
    render_control(&line, answer, control->wants_full, control->wants_trace, span);
    text_end_line(&line);
    stderr_print(line.bytes, line.length);
}

static void log_answer(const char *answer, const struct control *control, struct step_span span)
{
    struct text line = record_begin("control");
    record_add_hexadecimal(&line, "id", control->id);
    record_add_string(&line, "answer", answer);
    record_add_number(&line, "step", step_number(current_step()));
    text_add(&line, ",\"full\":%s", control->wants_full ? "true" : "false");
    text_add(&line, ",\"trace\":%s", control->wants_trace ? "true" : "false");
    if (span.last != 0) {
        record_add_number(&line, "first_step", span.first);
    }
    if (span.last != 0 && span.last != NO_LAST_STEP) {
        record_add_number(&line, "last_step", span.last);
    }
    record_end_as(&line, LOG_ESSENTIAL);
}

static void obey(const struct control *control, int rank)
{
    bool turns_up = control->wants_full || control->wants_trace;
    struct step_span span = turns_up ? span_for(control) : (struct step_span){0};
    apply(control, span);
    const char *answer = turns_up || watch_is_on() ? ANSWER_TAKEN : ANSWER_STAYS_FULL;
    log_answer(answer, control, span);
    print_answer(answer, control, span, rank);
}

void controls_take(int rank, uint64_t started_us)
{
    static char last_line[CONTROL_SIZE];
    const char *line = log_read_control();
    if (line[0] == '\0' || strcmp(line, last_line) == 0) {
        return;
    }
    memcpy(last_line, line, sizeof(last_line));
    struct control control;
    if (!control_read(line, &control)) {
        log_answer(ANSWER_DAMAGED, &(struct control){0}, (struct step_span){0});
        message("rank %d: the " CONTROL_SUFFIX " file beside its log is damaged, and is ignored",
                rank);
    } else if (control.addressee == started_us) {
        obey(&control, rank);
    }
}
