#include "report/records/log_bad_sends.h"

#include "reducers/collectives/bad_sends.h"
#include "reducers/collectives/communicators.h"
#include "report/log/record.h"
#include "report/records/describe.h"
#include "report/records/log_findings.h"

enum {
    /* A loss scaler makes a few with every step that it skips. Later ones are passing records. */
    LASTING_RUNS = 2048
};

static void log_run(const struct bad_sends *run)
{
    struct described_op born = describe_label(&run->born);
    const struct site *site = named_site(run->born.site);
    struct text line = record_begin("bad_sends");
    record_add_number(&line, "number", (int64_t)run->number);
    record_add_round(&line, "first", run->first);
    record_add_number(&line, "last", (int64_t)run->last_sequence);
    record_add_hexadecimal(&line, "origin_key", run->origin_key);
    if (run->fault != 0) {
        record_add_hexadecimal(&line, "fault", run->fault);
    }
    record_add_round(&line, "arrival", run->arrival);
    record_add_string(&line, "kind", run->kind);
    record_add_string(&line, "value", run->badness == BAD_NAN ? "NaN" : "inf");
    record_add_string(&line, "dtype", float_format_of(run->dtype)->name);
    record_add_number(&line, "nan", (int64_t)run->nan_count);
    record_add_number(&line, "inf", (int64_t)run->inf_count);
    record_add_real(&line, "input_abs_max", run->input_abs_max);
    text_add(&line, ",\"suppressed\":%s", run->is_silenced ? "true" : "false");
    record_add_number(&line, "device", run->born.stream.device);
    record_add_number(&line, "step", born.step);
    record_add_string(&line, "op", born.name);
    record_add_string(&line, "stream", born.stream);
    record_add_scope(&line, &born.scope);
    record_add_shown_stack(&line, site);
    bool lasts = run->number <= LASTING_RUNS && (!run->is_announced || run->is_over);
    record_end_as(&line, lasts ? LOG_NOTEWORTHY : LOG_PASSING);
}

void log_bad_sends(void)
{
    static struct bad_sends news[BAD_SENDS_LIMIT];
    if (!communicators_try_lock()) {
        return;
    }
    size_t count = bad_sends_take_news(news);
    communicators_unlock();
    for (size_t i = 0; i < count; i++) {
        log_run(&news[i]);
    }
}
