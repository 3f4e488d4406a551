#include "common/results/step_record.h"

#include "common/model/site.h"

static void merge_marks(struct step_marks *into, struct step_marks from)
{
    if (into->count == 0) {
        *into = from;
    } else if (from.count != 0) {
        into->count += from.count;
        into->first = (uint32_t)min_u64(into->first, from.first);
        into->last = (uint32_t)max_u64(into->last, from.last);
    }
}

void step_marks_add(struct step_marks *marks, uint32_t step)
{
    if (marks->count == 0 || step < marks->first || step > marks->last) {
        merge_marks(marks, (struct step_marks){1, step, step});
    }
}

static bool is_same_series(const struct series *a, const struct series *b)
{
    return a->module == b->module && a->region == b->region && a->op == b->op &&
           a->phase == b->phase && a->dtype == b->dtype;
}

/* Neighbouring ops are mostly of one module, which is then the newest. */
static struct peak *peak_of(struct peaks *peaks, const struct series *series)
{
    for (uint32_t i = peaks->count; i-- > 0;) {
        if (is_same_series(&peaks->items[i].series, series)) {
            return &peaks->items[i];
        }
    }
    return NULL;
}

static struct peak *least_urgent(struct peaks *peaks)
{
    struct peak *least = peaks->items;
    for (uint32_t i = 1; i < peaks->count; i++) {
        least = peaks->items[i].urgency < least->urgency ? &peaks->items[i] : least;
    }
    return least;
}

void step_record_add_peak(struct step_record *record, const struct peak *peak)
{
    bool is_gradient = peak->series.phase == PHASE_BACKWARD;
    struct peaks *peaks = is_gradient ? &record->gradients : &record->others;
    uint32_t limit = is_gradient ? GRADIENT_PEAKS : OTHER_PEAKS;
    if (peaks->count == limit && peak->urgency <= peaks->floor && peak->health == HEALTH_FINITE) {
        return; /* the way of nearly every op of a large model */
    }
    struct peak *kept = peak_of(peaks, &peak->series);
    if (kept != NULL) {
        kept->abs_max = peak->abs_max > kept->abs_max ? peak->abs_max : kept->abs_max;
        kept->urgency = peak->urgency > kept->urgency ? peak->urgency : kept->urgency;
        kept->health = peak->health > kept->health ? peak->health : kept->health;
    } else if (peaks->count < limit) {
        peaks->items[peaks->count++] = *peak;
    } else {
        struct peak *least = least_urgent(peaks);
        peaks->floor = least->urgency;
        if (peak->urgency > least->urgency) {
            *least = *peak;
        }
    }
}

static void merge_readings(struct readings *into, struct readings from)
{
    if (into->count == 0) {
        *into = from;
    } else if (from.count != 0) {
        into->count += from.count;
        into->low = from.low < into->low ? from.low : into->low;
        into->high = from.high > into->high ? from.high : into->high;
        into->sum += from.sum;
    }
}

void step_record_add_course(struct step_record *record, const struct course *course)
{
    struct course *kept = record->courses;
    struct course *end = kept + record->course_count;
    while (kept < end && kept->site->digest != course->site->digest) {
        kept++;
    }
    if (kept < end) {
        for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
            merge_readings(&kept->gauges[gauge], course->gauges[gauge]);
        }
    } else if (record->course_count < RECORD_COURSES) {
        record->courses[record->course_count++] = *course;
    }
}

void step_record_merge(struct step_record *into, const struct step_record *from)
{
    merge_marks(&into->seen, from->seen);
    merge_marks(&into->bad, from->bad);
    merge_marks(&into->skipped, from->skipped);
    merge_marks(&into->spiked, from->spiked);
    for (uint32_t i = 0; i < from->course_count; i++) {
        step_record_add_course(into, &from->courses[i]);
    }
    into->outputs += from->outputs;
    for (uint32_t i = 0; i < from->gradients.count; i++) {
        step_record_add_peak(into, &from->gradients.items[i]);
    }
    for (uint32_t i = 0; i < from->others.count; i++) {
        step_record_add_peak(into, &from->others.items[i]);
    }
}

/* Leaves the items alone: they are nearly all of its bytes, and a step may have one op. */
void step_record_clear(struct step_record *record)
{
    record->seen = record->bad = record->skipped = record->spiked = (struct step_marks){0};
    record->course_count = 0;
    record->outputs = 0;
    record->gradients.count = record->others.count = 0;
    record->gradients.floor = record->others.floor = 0;
}
