#include "reducers/provenance/recent_ops.h"

#include "common/base/heap.h"
#include "common/results/finding.h"
#include "reducers/findings/trace_queue.h"
#include "reducers/provenance/statistics.h"

/* Ops on other streams may be judged between an origin and the ops that led up to it. */
enum {
    SLACK = 64,
    RING_LIMIT = FINDING_MAX_FRAMES + SLACK
};

struct entry {
    struct link *link; /* NULL once it has been let go */
    struct op_summary *summary;
    bool opens_gap; /* it stands for a stretch of ops that watch mode left out */
};

static struct entry ring[RING_LIMIT];
static struct entry *newest = ring;
static size_t depth;
static uint64_t added;
static uint64_t traced;

static struct entry *entry_at(uint64_t position)
{
    return &ring[(position + 1) % (depth + SLACK)];
}

static bool is_empty(const struct entry *entry)
{
    return entry->link == NULL && entry->summary == NULL;
}

/* NULL for an op with nothing to show. */
static struct op_summary *summary_of(struct entry *entry)
{
    if (entry->summary == NULL && entry->link != NULL) {
        entry->summary = summary_of_link(entry->link);
    }
    return entry->summary;
}

static uint64_t oldest_kept(void)
{
    return added - min_u64(added, depth + SLACK);
}

void history_set_depth(size_t new_depth)
{
    depth = min_u64(new_depth, FINDING_MAX_FRAMES);
}

bool history_wants(uint32_t step)
{
    return depth > 0 || trace_wants(step);
}

/* At most `patience` ops are left waiting for their module's name. */
static void feed_trace(uint64_t patience)
{
    for (; traced < added; traced++) {
        struct entry *entry = traced + 1 == added ? newest : entry_at(traced);
        if (is_empty(entry)) {
            continue;
        }
        const struct op_label *op =
            entry->link != NULL ? &entry->link->label : &entry->summary->label;
        bool awaits_name = op->scope.module != NULL && op->scope.module->path == NULL;
        if (awaits_name && added - traced <= patience) {
            return;
        }
        if (trace_wants(op->step) && summary_of(entry) != NULL) {
            trace_add(entry->summary);
        }
    }
}

static bool has_floats(const struct link *link)
{
    for (size_t i = 0; i < link->output_count; i++) {
        if (dtype_is_float(link->outputs[i].value->dtype)) {
            return true;
        }
    }
    for (size_t i = 0; i < link->input_count; i++) {
        if (dtype_is_float(link->inputs[i].value->dtype)) {
            return true;
        }
    }
    return false;
}

bool history_add(struct link *link)
{
    bool is_left_out = link->is_unsampled && !trace_wants(link->label.step);
    if ((is_left_out && !link->follows_sample) || !history_wants(link->label.step) ||
        (!is_left_out && !has_floats(link))) {
        return false;
    }
    newest = newest + 1 < ring + depth + SLACK ? newest + 1 : ring;
    added++;
    if (newest->link != NULL) {
        link_free(newest->link);
    }
    if (newest->summary != NULL) {
        summary_release(newest->summary);
    }
    *newest = (struct entry){.link = link, .opens_gap = is_left_out};
    feed_trace(SLACK - 1);
    return true;
}

static bool holds_an_origin(const struct link *link)
{
    for (size_t i = 0; i < link->input_count; i++) {
        if (value_is_tainted(link->inputs[i].value)) {
            return true;
        }
    }
    for (size_t i = 0; i < link->output_count; i++) {
        const struct output *output = &link->outputs[i];
        if (value_is_tainted(output->value) ||
            (output->before != NULL && value_is_tainted(output->before))) {
            return true;
        }
    }
    return false;
}

/* An origin is judged when its last value goes, which the history must not put off. */
void history_take_over(struct link *link)
{
    if (holds_an_origin(link)) {
        summary_of(newest);
        newest->link = NULL;
        link_free(link);
    }
}

void history_flush(void)
{
    feed_trace(0);
}

/* What the trace has been handed belongs to its writer, and is left alone. */
void history_mark_weight(struct range range)
{
    for (uint64_t position = traced; position < added; position++) {
        struct op_summary *summary = summary_of(entry_at(position));
        for (size_t i = 0; summary != NULL && i < summary->tensor_count; i++) {
            struct tensor_summary *tensor = &summary->tensors[i];
            if (tensor->role == ROLE_INPUT && range_holds(range, tensor->address)) {
                tensor->role = ROLE_WEIGHT;
            }
        }
    }
}

static uint64_t index_of(const struct entry *entry)
{
    return entry->link != NULL ? entry->link->index : entry->summary->index;
}

static void insert_by_index(struct entry **sorted, size_t count, struct entry *entry)
{
    size_t place = count;
    for (; place > 0 && index_of(sorted[place - 1]) > index_of(entry); place--) {
        sorted[place] = sorted[place - 1];
    }
    sorted[place] = entry;
}

struct frames history_up_to(uint64_t index)
{
    struct entry *earlier[RING_LIMIT];
    size_t count = 0;
    for (uint64_t position = oldest_kept(); position < added; position++) {
        struct entry *entry = entry_at(position);
        if (!is_empty(entry) && index_of(entry) <= index) {
            insert_by_index(earlier, count++, entry);
        }
    }
    struct op_summary *latest[FINDING_MAX_FRAMES];
    size_t first = depth;
    while (first > 0 && count > 0 && !earlier[count - 1]->opens_gap) {
        struct op_summary *summary = summary_of(earlier[--count]);
        if (summary != NULL) {
            latest[--first] = summary;
        }
    }
    return frames_copy((struct frames){latest + first, depth - first});
}

struct frames frames_copy(struct frames frames)
{
    struct frames copy = {.count = frames.count};
    if (frames.count > 0) {
        copy.items =
            (struct op_summary **)heap_allocate(frames.count * sizeof(struct op_summary *));
    }
    for (size_t i = 0; i < frames.count; i++) {
        copy.items[i] = summary_hold(frames.items[i]);
    }
    return copy;
}

void frames_free(struct frames frames)
{
    for (size_t i = 0; i < frames.count; i++) {
        summary_release(frames.items[i]);
    }
    heap_free((void *)frames.items);
}
