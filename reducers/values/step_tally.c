#include "reducers/values/step_tally.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/deadline.h"
#include "common/base/heap.h"
#include "reducers/provenance/origin.h"

enum {
    RECENT_STEPS = 8, /* they stay open for ops that are judged late, and precede any trouble */
    STEPS_AFTER_TROUBLE = 4,
    SPAN_DIVISOR = 16,  /* a span covers this part of the steps before it */
    EARLY_EPISODES = 4, /* of inf, NaN or skips; one more whenever the step count doubles */
    ERROR_EPISODES = 8,
    SPIKE_EPISODES = 16,
    LOCK_WAIT_MILLISECONDS = 2000
};

static const double MASK_SHARE = 0.5;

/* Runs of steps with one kind of trouble. */
struct episodes {
    bool has_any;
    uint32_t last_step;
    uint32_t detailed_count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum step_news news;
static struct step_record recent[RECENT_STEPS];
static size_t newest;
static struct step_record span;
static struct step_record late; /* ops of steps that are no longer recent */
static struct step_records completed;
static struct episodes mild;
static struct episodes grave;
static struct episodes spikes;
static uint64_t detailed_until;

static void append(struct step_records *records, const struct step_record *record)
{
    if (record->seen.count != 0) {
        records->items =
            heap_make_room(records->items, records->count, &records->capacity, sizeof(*record));
        records->items[records->count++] = *record;
    }
}

static void complete_span(void)
{
    append(&completed, &late);
    append(&completed, &span);
    step_record_clear(&late);
    step_record_clear(&span);
}

static void retire(struct step_record *record)
{
    bool is_detailed = record->seen.first <= detailed_until;
    if (is_detailed) {
        complete_span();
    }
    step_record_merge(&span, record);
    step_record_clear(record);
    if (is_detailed || span.seen.last - span.seen.first + 1 >= span.seen.first / SPAN_DIVISOR) {
        complete_span();
    }
}

static struct step_record *record_of(uint32_t step)
{
    if (recent[newest].seen.count == 0 || step > recent[newest].seen.first) {
        newest = (newest + 1) % RECENT_STEPS;
        if (recent[newest].seen.count != 0) {
            retire(&recent[newest]);
        }
        step_marks_add(&recent[newest].seen, step);
    }
    for (size_t age = 0; age < RECENT_STEPS; age++) {
        struct step_record *record = &recent[(newest + RECENT_STEPS - age) % RECENT_STEPS];
        if (record->seen.count != 0 && record->seen.first == step) {
            return record;
        }
    }
    step_marks_add(&late.seen, step);
    return &late;
}

static void announce(enum step_news latest)
{
    if (atomic_load_explicit(&news, memory_order_relaxed) < latest) {
        atomic_store_explicit(&news, latest, memory_order_relaxed);
    }
}

/* Trouble that goes on for ever, or comes back all the time, must not fill the log. */
static void note_trouble(struct episodes *episodes, uint32_t step, uint32_t allowance)
{
    bool is_new = !episodes->has_any || step > (uint64_t)episodes->last_step + 1;
    episodes->has_any = true;
    episodes->last_step = (uint32_t)max_u64(episodes->last_step, step);
    if (is_new && episodes->detailed_count < allowance) {
        episodes->detailed_count++;
        detailed_until = max_u64(detailed_until, (uint64_t)step + STEPS_AFTER_TROUBLE);
        announce(episodes == &grave ? STEP_NEWS_ERROR : STEP_NEWS_ROUTINE);
    }
}

static void note_mild_trouble(uint32_t step)
{
    uint32_t allowance = EARLY_EPISODES;
    for (uint32_t rest = step; rest > 1; rest /= 2) {
        allowance++;
    }
    note_trouble(&mild, step, allowance);
}

/* Masks and garbage are full of inf and NaN, and do not count. */
static enum health judge_health(const struct pending_op *pending, const struct version *version)
{
    enum health health = HEALTH_FINITE;
    for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
        const struct origin *origin = version->origins[badness];
        if (origin == NULL || origin->producer.label.scope.region.is_ignored ||
            !(origin->is_error || origin_is_accident(origin))) {
            continue;
        }
        enum cause cause = origin->producer.cause;
        bool is_echo = cause == CAUSE_RECEIVED || cause == CAUSE_REDUCED;
        if (health != HEALTH_BORN) {
            health =
                origin->producer.index == pending->index && !is_echo ? HEALTH_BORN : HEALTH_BAD;
        }
        if (origin->is_error) {
            note_trouble(&grave, pending->label.step, ERROR_EPISODES);
        }
    }
    return health;
}

static double share_of_limit(enum dtype dtype, double abs_max)
{
    static double limits[DTYPE_F8_E5M2 + 1];
    if (limits[dtype] == 0) {
        limits[dtype] = float_limit(dtype);
    }
    return abs_max / limits[dtype];
}

static bool holds_limit(const struct version *version)
{
    return version->has_result &&
           version->result.abs_max == float_format_of(version->dtype)->first_nonfinite - 1;
}

/* A mask is made of the limit itself, and says nothing of how near the job is to overflowing. */
static bool is_masked(const struct pending_op *pending, const struct version *version)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (holds_limit(pending->inputs[i].version)) {
            return true;
        }
    }
    return holds_limit(version);
}

static struct series series_of(const struct op_label *op, enum dtype dtype)
{
    struct series series = {.module = op->scope.module, .phase = op->scope.phase, .dtype = dtype};
    if (series.module == NULL) {
        series.region = op->scope.region.name;
        series.op = series.region == NULL && series.phase == PHASE_NONE ? op->name : NULL;
    }
    return series;
}

static void note_output(struct step_record *record, const struct pending_op *pending,
                        const struct output *output)
{
    const struct version *version = output->version;
    if (!version->has_result || output_is_unchanged(output)) {
        return;
    }
    record->outputs++;
    enum health health = judge_health(pending, version);
    if (health != HEALTH_FINITE) {
        step_marks_add(&record->bad, pending->label.step);
        note_mild_trouble(pending->label.step);
    }
    /* What is only moved, or scanned with its surroundings, may be garbage. */
    bool is_computed = !pending_op_only_moves(pending) && output->is_sized;
    if (!is_computed && health != HEALTH_BORN) {
        return;
    }
    double abs_max = float_magnitude(version->dtype, version->result.abs_max);
    double share = share_of_limit(version->dtype, abs_max);
    if (health != HEALTH_FINITE || share < MASK_SHARE || !is_masked(pending, version)) {
        struct peak peak = {series_of(&pending->label, version->dtype), abs_max,
                            health == HEALTH_BORN ? 1 + share : share, health};
        step_record_add_peak(record, &peak);
    }
}

static bool has_results(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->output_count; i++) {
        if (pending->outputs[i].version->has_result) {
            return true;
        }
    }
    return false;
}

void step_tally_note(const struct pending_op *pending)
{
    /* An op that was not scanned can only tell that its step was reached. */
    static uint64_t last_noted_step = UINT64_MAX;
    if (pending->is_bookkeeping ||
        (pending->label.step == last_noted_step && !has_results(pending))) {
        return;
    }
    last_noted_step = pending->label.step;
    pthread_mutex_lock(&lock);
    struct step_record *record = record_of(pending->label.step);
    for (size_t i = 0; i < pending->output_count; i++) {
        note_output(record, pending, &pending->outputs[i]);
    }
    announce(STEP_NEWS_ROUTINE);
    pthread_mutex_unlock(&lock);
}

void step_tally_note_skip(uint32_t step)
{
    pthread_mutex_lock(&lock);
    step_marks_add(&record_of(step)->skipped, step);
    note_mild_trouble(step);
    announce(STEP_NEWS_ROUTINE);
    pthread_mutex_unlock(&lock);
}

void step_tally_note_course(uint32_t step, const struct course *course, bool is_spike)
{
    pthread_mutex_lock(&lock);
    struct step_record *record = record_of(step);
    step_record_add_course(record, course);
    if (is_spike) {
        step_marks_add(&record->spiked, step);
        note_trouble(&spikes, step, SPIKE_EPISODES);
    }
    announce(STEP_NEWS_ROUTINE);
    pthread_mutex_unlock(&lock);
}

enum step_news step_tally_news(void)
{
    return atomic_load_explicit(&news, memory_order_relaxed);
}

static void hand_over(struct step_record *record, bool is_end, struct step_records *open)
{
    append(is_end ? &completed : open, record);
    if (is_end) {
        step_record_clear(record);
    }
}

/* Bounded: exit may have been called from a signal handler that interrupted the lock's holder. */
void step_tally_take(bool is_end, struct step_records *complete, struct step_records *open)
{
    *complete = *open = (struct step_records){0};
    struct timespec deadline = deadline_in(LOCK_WAIT_MILLISECONDS);
    if (pthread_mutex_timedlock(&lock, &deadline) != 0) {
        return;
    }
    hand_over(&late, is_end, open);
    hand_over(&span, is_end, open);
    for (size_t i = 1; i <= RECENT_STEPS; i++) {
        hand_over(&recent[(newest + i) % RECENT_STEPS], is_end, open);
    }
    *complete = completed;
    completed = (struct step_records){0};
    news = STEP_NEWS_NONE;
    pthread_mutex_unlock(&lock);
}
