#include "reducers/history.h"

#include "common/finding.h"
#include "common/heap.h"

/* Ops on other streams may be judged between an origin and the ops that led up to it. */
enum {
    SLACK = 64,
    RING_LIMIT = FINDING_MAX_FRAMES + SLACK
};

static struct op_summary *ring[RING_LIMIT];
static size_t depth;
static uint64_t added;
static uint64_t traced;

static struct op_summary **slot_of(uint64_t position)
{
    return &ring[position % (depth + SLACK)];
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

static bool awaits_name(const struct op_summary *summary)
{
    const struct module *module = summary->label.scope.module;
    return module != NULL && module->path == NULL;
}

/* At most `patience` ops are left waiting. */
static void feed_trace(uint64_t patience)
{
    for (; traced < added; traced++) {
        struct op_summary *summary = *slot_of(traced);
        if (awaits_name(summary) && added - traced <= patience) {
            return;
        }
        if (trace_wants(summary->label.step)) {
            trace_add(summary);
        }
    }
}

void history_add(struct op_summary *summary)
{
    struct op_summary **slot = slot_of(added++);
    summary_release(*slot);
    *slot = summary_hold(summary);
    feed_trace(SLACK - 1);
}

void history_flush(void)
{
    feed_trace(0);
}

/* What the trace has been handed belongs to its writer, and is left alone. */
void history_mark_weight(struct range range)
{
    for (uint64_t position = traced; position < added; position++) {
        struct op_summary *summary = *slot_of(position);
        for (size_t i = 0; i < summary->tensor_count; i++) {
            struct tensor_summary *tensor = &summary->tensors[i];
            if (tensor->role == ROLE_INPUT && range_holds(range, tensor->address)) {
                tensor->role = ROLE_WEIGHT;
            }
        }
    }
}

static void insert_by_index(struct frames *frames, struct op_summary *summary)
{
    size_t place = frames->count++;
    for (; place > 0 && frames->items[place - 1]->index > summary->index; place--) {
        frames->items[place] = frames->items[place - 1];
    }
    frames->items[place] = summary;
}

struct frames history_up_to(uint64_t index)
{
    struct op_summary *storage[RING_LIMIT];
    struct frames earlier = {storage, 0};
    for (uint64_t position = oldest_kept(); position < added; position++) {
        if ((*slot_of(position))->index <= index) {
            insert_by_index(&earlier, *slot_of(position));
        }
    }
    size_t count = min_u64(earlier.count, depth);
    return frames_copy((struct frames){storage + earlier.count - count, count});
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
