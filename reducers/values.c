#include "reducers/values.h"

#include "common/coverage.h"
#include "common/heap.h"
#include "reducers/contents.h"
#include "reducers/memory.h"
#include "reducers/streams.h"

/* A pointer into a flat buffer of gigabytes says too little to be worth scanning all of it. */
enum {
    LOCATED_SCAN_LIMIT = 64 << 20
};

static bool can_scan(const struct op *op, const struct access *access)
{
    if (!dtype_is_float(access->dtype) || access->certainty == CERTAINTY_UNKNOWN ||
        access->view.run % float_format_of(access->dtype)->size != 0) {
        return false;
    }
    if (access->certainty == CERTAINTY_LOCATED && view_size(&access->view) > LOCATED_SCAN_LIMIT) {
        return false;
    }
    return memory_is_scannable(view_range(&access->view), op->stream->context);
}

static void request_scan(struct value *value, struct scan_list *scans)
{
    value->is_measured = true;
    value->is_awaiting_scan = true;
    scans->values =
        heap_make_room(scans->values, scans->count, &scans->capacity, sizeof(struct value *));
    scans->values[scans->count++] = value_hold(value);
}

/* An op that may write only part of a view is judged by comparing scans from before and after. */
static bool is_partial_write(const struct access *access)
{
    return access->direction == UPDATES && access->certainty != CERTAINTY_EXACT;
}

static struct value *value_before(const struct access *access)
{
    struct value *value = contents_exactly(&access->view);
    return value != NULL && value->dtype == access->dtype ? value : NULL;
}

static bool needs_probe(const struct op *op, const struct access *access)
{
    if (op->reads_into != SINK_NONE || is_partial_write(access)) {
        return value_before(access) == NULL;
    }
    return !contents_are_measured(&access->view, access->dtype);
}

static void probe(const struct op *op, const struct access *access, struct scan_list *scans)
{
    struct link *link = link_create(LINK_PROBE, label_of(op));
    struct access whole = *access;
    whole.certainty = CERTAINTY_EXACT;
    contents_gather(link, &whole);

    struct value *value = value_create(&access->view, access->dtype);
    value->is_written = link->input_count > 0;
    request_scan(value, scans);
    link_add_output(link, (struct output){.value = value});
    contents_store(value);
    value_release(value);
    lineage_submit(link);
}

void values_prepare(const struct op *op, struct scan_list *scans)
{
    for (size_t i = 0; i < op->access_count && op->may_scan_before; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & READS && can_scan(op, access) && needs_probe(op, access)) {
            probe(op, access, scans);
        }
    }
}

/* A copy of all of one measured value takes over its result, when that lands. */
static const struct value *aliased_value(const struct op *op)
{
    if (!op->is_copy || op->access_count != 2 || op->accesses[0].direction != READS ||
        op->accesses[0].dtype == DTYPE_OTHER) {
        return NULL;
    }
    const struct view *source = &op->accesses[0].view;
    const struct view *target = &op->accesses[1].view;
    return source->rank == 0 && target->rank == 0 ? contents_exactly(source) : NULL;
}

static void add_inputs(struct link *link, const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (!(access->direction & READS) || access->dtype == DTYPE_OTHER) {
            continue;
        }
        /* The old contents of an output buffer are no input unless some op put them there. */
        const struct value *before = is_partial_write(access) ? value_before(access) : NULL;
        if (before == NULL || before->is_written) {
            contents_gather(link, access);
        }
        if (!contents_are_measured(&access->view, access->dtype)) {
            link->has_unseen_inputs = true;
        }
    }
}

static void add_output(struct link *link, const struct op *op, struct access *access,
                       const struct value *alias, struct scan_list *scans)
{
    struct value *value = value_create(&access->view, alias != NULL ? alias->dtype : access->dtype);
    value->is_written = true;
    if (alias != NULL) {
        value->is_measured = true;
    } else if (op->may_scan_after && can_scan(op, access)) {
        request_scan(value, scans);
    } else if (op->may_scan_after && dtype_is_float(access->dtype)) {
        coverage_add(MISSED_SCANS, 1);
    }
    access->is_scanned = value->is_measured;
    struct value *before = is_partial_write(access) ? value_before(access) : NULL;
    link_add_output(link, (struct output){value, before});
    contents_store(value);
    value_release(value);
}

/* Filling a cache column by column would leave ever more values in one range to look through. */
static void merge_crowd(const struct op *op, const struct view *view)
{
    struct range crowd;
    if (view->rank == 0 || !contents_are_crowded(view, &crowd)) {
        return;
    }
    struct access all = {.view = view_of_bytes(crowd.start, crowd.end - crowd.start),
                         .direction = WRITES};
    struct link *link = link_create(LINK_OP, label_of(op));
    link->effect = EFFECT_MOVE;
    contents_gather(link, &all);
    add_output(link, op, &all, NULL, NULL);
    lineage_submit(link);
}

void values_commit(const struct op *op, struct scan_list *scans)
{
    for (size_t i = 0; i < op->access_count; i++) {
        merge_crowd(op, &op->accesses[i].view);
    }
    const struct value *alias = op->is_racing ? NULL : aliased_value(op);
    struct link *link = link_create(alias != NULL ? LINK_ALIAS : LINK_OP, label_of(op));
    link->effect = op->effect;
    link->reads_into = op->reads_into;
    link->is_racing = op->is_racing;
    link->writes_loss = op->writes_loss;
    link->has_unseen_inputs = op->has_unseen_inputs;
    add_inputs(link, op);
    if (op->may_write_anywhere) {
        values_note_unseen_work();
    }

    for (size_t i = 0; i < op->access_count; i++) {
        struct access *access = &op->accesses[i];
        if (!(access->direction & WRITES)) {
            continue;
        }
        if (access->dtype != DTYPE_OTHER) {
            add_output(link, op, access, alias, scans);
        } else if (access->certainty != CERTAINTY_LOCATED) {
            contents_erase(&access->view);
        }
    }
    if (link->output_count > 0 || link->reads_into != SINK_NONE) {
        lineage_submit(link);
    } else {
        link_free(link);
    }
}

void values_note_unseen_work(void)
{
    contents_distrust_all();
    memory_touch_all();
}
