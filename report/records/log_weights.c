#include "report/records/log_weights.h"

#include "common/model/progress.h"
#include "reducers/collectives/weight_samples.h"
#include "report/log/record.h"

static void log_set(const struct weight_set *set)
{
    struct text line = record_begin("weights");
    record_add_hexadecimal(&line, "layout", set->layout);
    record_add_number(&line, "elements", (int64_t)set->elements);
    record_add_number(&line, "broadcast_in", set->broadcast_in);
    text_add(&line, ",\"rows\":[");
    for (size_t i = 0; i < set->unlogged.count; i++) {
        const struct weight_sample *sample = &set->unlogged.items[i];
        record_begin_row(&line);
        text_add(&line, "%u,%u,%u,%u,%u,%u]", sample->update, step_number(sample->step),
                 sample->all_reduces, sample->reduced_in, sample->averagings, sample->digest);
    }
    text_add(&line, "]");
    record_end_as(&line, LOG_NOTEWORTHY);
}

static struct weight_set take_news(struct weight_set *set, bool is_ending)
{
    if (is_ending && set->newest.update != 0) {
        APPEND(set->unlogged, set->newest);
        set->newest.update = 0;
    }
    struct weight_set news = *set;
    set->unlogged.items = NULL;
    set->unlogged.count = set->unlogged.capacity = 0;
    return news;
}

void log_weights(bool is_ending)
{
    struct weight_set news[WEIGHT_SET_LIMIT];
    size_t count = 0;
    if (!communicators_try_lock()) {
        return;
    }
    for (; weight_set_at(count) != NULL; count++) {
        news[count] = take_news(weight_set_at(count), is_ending);
    }
    communicators_unlock();
    for (size_t i = 0; i < count; i++) {
        if (news[i].unlogged.count > 0) {
            log_set(&news[i]);
        }
        heap_free(news[i].unlogged.items);
    }
}
