#include "reducers/values/kept_weights.h"

#include "common/results/coverage.h"
#include "reducers/memory/memory.h"
#include "reducers/order/streams.h"
#include "reducers/provenance/parameters.h"

struct weight {
    struct interval node;
    enum dtype dtype;
    uint64_t serial; /* of its buffer */
    const struct stream *stream;
    bool is_due;
    bool is_unscanned;
};

static struct intervals weights;
static struct interval_list found;

static struct weight *weight_of(struct interval *node)
{
    return CONTAINER_OF(node, struct weight, node);
}

static void count_as(struct weight *weight, bool is_unscanned)
{
    if (weight->is_unscanned != is_unscanned) {
        coverage_add(MISSED_WEIGHTS, is_unscanned ? 1 : -1);
    }
    weight->is_unscanned = is_unscanned;
}

/* Those that it replaces stay in the count. */
static struct weight *weight_in(struct range range)
{
    intervals_find(&weights, range, &found);
    if (found.count == 1 && found.items[0]->range.start == range.start &&
        found.items[0]->range.end == range.end) {
        return weight_of(found.items[0]);
    }
    for (size_t i = 0; i < found.count; i++) {
        intervals_remove(&weights, found.items[i]);
        heap_free(weight_of(found.items[i]));
    }
    struct weight *weight = HEAP_NEW(struct weight);
    weight->node.range = range;
    intervals_insert(&weights, &weight->node);
    return weight;
}

void kept_weights_note_update(const struct op *mark)
{
    for (size_t i = 0; i < mark->access_count; i++) {
        const struct access *access = &mark->accesses[i];
        const struct buffer *buffer = memory_buffer_at(access->view.base);
        struct weight *weight = weight_in(view_range(&access->view));
        weight->dtype = access->dtype;
        weight->serial = buffer != NULL ? buffer->serial : 0;
        weight->stream = mark->stream;
        weight->is_due = true;
        count_as(weight, !mark->may_scan_before);
    }
}

/* The job may free a block at any time, and only the block's own stream is then safe from reuse. */
static bool can_be_read_by(const struct op *op, const struct weight *weight)
{
    const struct buffer *buffer = memory_buffer_at(weight->node.range.start);
    if (buffer == NULL || buffer->serial != weight->serial) {
        return false;
    }
    return op->reads_into == SINK_HOST ||
           (op->stream == weight->stream && buffer->own_stream == op->stream->handle);
}

/* A flat buffer that is no module's parameter may hold padding, and keeps that excuse. */
static enum sink sink_for(const struct weight *weight)
{
    bool is_parameter = parameter_at(weight->node.range.start, NULL).name != NULL;
    return is_parameter ? SINK_KEPT_WEIGHTS : SINK_WEIGHTS;
}

static void take_due(const struct op *op, struct range read, struct op *mark)
{
    intervals_find(&weights, read, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct weight *weight = weight_of(found.items[i]);
        struct range range = weight->node.range;
        if (weight->is_due && range_contains(read, range) && can_be_read_by(op, weight) &&
            sink_for(weight) == mark->reads_into) {
            op_add_exact(mark, view_of_bytes(range.start, range.end - range.start), weight->dtype,
                         READS);
            weight->is_due = false;
            count_as(weight, false);
        }
    }
}

void kept_weights_look_before(const struct op *op, void (*check)(const struct op *mark))
{
    static const enum sink SINKS[] = {SINK_KEPT_WEIGHTS, SINK_WEIGHTS};
    for (size_t i = 0; i < COUNT_OF(SINKS) && weights.count > 0; i++) {
        struct op mark = {.name = op->name,
                          .site = op->site,
                          .scope = op->scope,
                          .step = op->step,
                          .index = op->index,
                          .stream = op->stream,
                          .reads_into = SINKS[i],
                          .is_unsampled = op->is_unsampled,
                          .may_scan_before = true};
        if (op->reads_into == SINK_KEPT_WEIGHTS) {
            take_due(op, (struct range){0, INT64_MAX}, &mark);
        }
        for (size_t j = 0; j < op->access_count; j++) {
            const struct access *each = &op->accesses[j];
            if (each->direction == READS && each->view.rank == 0) {
                take_due(op, view_range(&each->view), &mark);
            }
        }
        if (mark.access_count > 0) {
            check(&mark);
        }
        heap_free(mark.accesses);
    }
}
