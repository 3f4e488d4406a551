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
    struct pending_op *pending; /* NULL once it has been let go */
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
    return entry->pending == NULL && entry->summary == NULL;
}

/* NULL for an op with nothing to show. */
static struct op_summary *summary_of(struct entry *entry)
{
    if (entry->summary == NULL && entry->pending != NULL) {
        entry->summary = summary_of_op(entry->pending);
    }
    return entry->summary;
}

static uint64_t oldest_kept(void)
{
    return added - min_u64(added, depth + SLACK);
}

void recent_ops_set_depth(size_t new_depth)
{
    depth = min_u64(new_depth, FINDING_MAX_FRAMES);
}

bool recent_ops_wants(uint32_t step)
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
            entry->pending != NULL ? &entry->pending->label : &entry->summary->label;
        bool awaits_name = op->scope.module != NULL && op->scope.module->path == NULL;
        if (awaits_name && added - traced <= patience) {
            return;
        }
        if (trace_wants(op->step) && summary_of(entry) != NULL) {
            trace_add(entry->summary);
        }
    }
}

static bool has_floats(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->output_count; i++) {
        if (dtype_is_float(pending->outputs[i].version->dtype)) {
            return true;
        }
    }
    for (size_t i = 0; i < pending->input_count; i++) {
        if (dtype_is_float(pending->inputs[i].version->dtype)) {
            return true;
        }
    }
    return false;
}

bool recent_ops_add(struct pending_op *pending)
{
    bool is_left_out = pending->is_unsampled && !trace_wants(pending->label.step);
    if ((is_left_out && !pending->follows_sample) || !recent_ops_wants(pending->label.step) ||
        (!is_left_out && !has_floats(pending))) {
        return false;
    }
    newest = newest + 1 < ring + depth + SLACK ? newest + 1 : ring;
    added++;
    if (newest->pending != NULL) {
        pending_op_free(newest->pending);
    }
    if (newest->summary != NULL) {
        summary_release(newest->summary);
    }
    *newest = (struct entry){.pending = pending, .opens_gap = is_left_out};
    feed_trace(SLACK - 1);
    return true;
}

static bool holds_an_origin(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (version_is_tainted(pending->inputs[i].version)) {
            return true;
        }
    }
    for (size_t i = 0; i < pending->output_count; i++) {
        const struct output *output = &pending->outputs[i];
        if (version_is_tainted(output->version) ||
            (output->before != NULL && version_is_tainted(output->before))) {
            return true;
        }
    }
    return false;
}

/* An origin is judged when its last version goes, which the recent ops must not put off. */
void recent_ops_take_over(struct pending_op *pending)
{
    if (holds_an_origin(pending)) {
        summary_of(newest);
        newest->pending = NULL;
        pending_op_free(pending);
    }
}

void recent_ops_flush(void)
{
    feed_trace(0);
}

/* What the trace has been handed belongs to its writer, and is left alone. */
void recent_ops_mark_weight(struct range range)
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
    return entry->pending != NULL ? entry->pending->index : entry->summary->index;
}

static void insert_by_index(struct entry **sorted, size_t count, struct entry *entry)
{
    size_t place = count;
    for (; place > 0 && index_of(sorted[place - 1]) > index_of(entry); place--) {
        sorted[place] = sorted[place - 1];
    }
    sorted[place] = entry;
}

struct frames recent_ops_up_to(uint64_t index)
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

struct frames recent_ops_ending_with(struct version *version)
{
    struct frames frames = recent_ops_up_to(version->producer.index);
    bool has_it =
        frames.count > 0 && frames.items[frames.count - 1]->index == version->producer.index;
    if (has_it || depth == 0 || version->producer.cause == CAUSE_UNWRITTEN) {
        return frames;
    }
    size_t size = sizeof(struct op_summary *);
    if (frames.count == depth) {
        summary_release(frames.items[0]);
        memmove((void *)frames.items, (void *)(frames.items + 1), --frames.count * size);
    }
    frames.items = (struct op_summary **)heap_grow((void *)frames.items, frames.count * size,
                                                   (frames.count + 1) * size);
    frames.items[frames.count++] = summary_of_writer(version);
    return frames;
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
