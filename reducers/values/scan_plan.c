#include "reducers/values/scan_plan.h"

#include "common/results/coverage.h"
#include "reducers/memory/memory.h"
#include "reducers/provenance/dataflow.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/sampling/watch.h"
#include "reducers/values/shadow_map.h"
#include "reducers/values/unsampled.h"

/* A pointer into a flat buffer of gigabytes says too little to be worth scanning all of it. */
enum {
    LOCATED_SCAN_LIMIT = 64 << 20
};

/* Each output is compared with each input. */
enum {
    LATE_ACCESS_LIMIT = 8
};

static bool can_scan(const struct op *op, const struct access *access)
{
    if (!dtype_is_float(access->dtype) || access->certainty == CERTAINTY_UNKNOWN ||
        access->view.run % float_format_of(access->dtype)->size != 0) {
        return false;
    }
    if (access->is_out_of_reach) {
        return false;
    }
    if (access_is_somewhere(access) && view_size(&access->view) > LOCATED_SCAN_LIMIT) {
        return false;
    }
    return memory_is_scannable_in(access->captured_in, view_range(&access->view),
                                  op->stream->context);
}

static void request_scan(struct version *version, struct scan_list *scans)
{
    version->is_measured = true;
    version->is_awaiting_scan = true;
    scan_list_add(scans, version_hold(version));
}

static struct version *version_before(const struct access *access)
{
    struct version *version = shadow_exactly(&access->view);
    return version != NULL && version->dtype == access->dtype ? version : NULL;
}

/* A weight that lies in a flat buffer gets figures of its own, once after each update. */
static bool is_flat_weight(const struct op *op, const struct access *access)
{
    return op->scope.phase == PHASE_FORWARD && op->effect != EFFECT_COPY &&
           access_is_whole(access) && access->view.rank == 0 && recent_ops_wants(op->step) &&
           shadow_holds_weights(&access->view);
}

static bool reads_only_weights(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (!pending->inputs[i].version->is_weight) {
            return false;
        }
    }
    return pending->input_count > 0;
}

/* Receivers are held to the sender's checksum, so an earlier scan's will not do. */
static bool only_sends(const struct op *op)
{
    return op->reads_into == SINK_COLLECTIVE && op->effect == EFFECT_RECEIVE &&
           op->access_count == 1;
}

static bool needs_probe(const struct op *op, const struct access *access)
{
    /* What the job asks about may have been written in ways that were not seen. */
    if (op->reads_into == SINK_CHECK || op->reads_into == SINK_LOSS_SCALER || only_sends(op)) {
        return true;
    }
    /* A scan behind the sweep keeps the verdict back until the sweep can place it. */
    if (op->reads_into == SINK_LOSS && watch_is_on() && op->scope.replay_site == NULL) {
        return true;
    }
    if (op->reads_into != SINK_NONE || access_is_partial_write(access) ||
        is_flat_weight(op, access)) {
        return version_before(access) == NULL;
    }
    return !shadow_is_measured(&access->view, access->dtype);
}

static bool reads_written_values(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (pending->inputs[i].version->is_written) {
            return true;
        }
    }
    return false;
}

static void probe(const struct op *op, const struct access *access, struct scan_list *scans)
{
    struct pending_op *pending = pending_op_create(PENDING_PROBE, op);
    struct access whole = *access;
    whole.certainty = CERTAINTY_EXACT;
    dataflow_begin_op();
    shadow_gather(pending, &whole);

    struct version *version = version_create(access, access->dtype);
    if (pending->has_distrusted_inputs && !version->is_shared) {
        version->producer = *shadow_last_unseen_writer();
    }
    version->is_written = reads_written_values(pending);
    version->is_weight = reads_only_weights(pending);
    dataflow_add_probe(op, version);
    request_scan(version, scans);
    pending_op_add_output(pending, (struct output){.version = version});
    shadow_store(version);
    version_release(version);
    pending_ops_submit(pending);
}

/* A copy has no type of its own, but an earlier scan of its source had one. */
static void probe_source_again(const struct op *op, const struct access *source,
                               struct scan_list *scans)
{
    struct access typed = *source;
    typed.dtype = shadow_distrusted_type(&source->view);
    if (can_scan(op, &typed)) {
        probe(op, &typed, scans);
    }
}

void plan_input_scans(const struct op *op, struct scan_list *scans)
{
    for (size_t i = 0; i < op->access_count && op->may_scan_before; i++) {
        struct access *access = &op->accesses[i];
        if (access->direction & READS && can_scan(op, access) && needs_probe(op, access)) {
            probe(op, access, scans);
            access->is_probed = true;
        } else if (op->is_copy && access->direction == READS && access->dtype == DTYPE_UNKNOWN) {
            probe_source_again(op, access, scans);
        }
    }
}

static bool overlaps_an_input(const struct op *op, const struct access *output)
{
    struct range written = view_range(&output->view);
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & READS && range_overlaps(written, view_range(&access->view))) {
            return true;
        }
    }
    return false;
}

bool input_scans_can_wait(const struct op *op)
{
    if (!op->may_scan_after || op->has_unseen_inputs || op->may_write_anywhere ||
        op->reads_into != SINK_NONE || op->access_count > LATE_ACCESS_LIMIT) {
        return false;
    }
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access_is_inferred(access) ||
            (access->direction & WRITES && overlaps_an_input(op, access))) {
            return false;
        }
    }
    return true;
}

/* A copy of all of one measured version takes over its result, when that lands. */
static const struct version *aliased_version(const struct op *op)
{
    /* A download and an upload in one batch have two accesses too, but are no single copy. */
    if (!op->is_copy || op->effect != EFFECT_COPY || op->access_count != 2 ||
        op->accesses[0].direction != READS || op->accesses[0].dtype == DTYPE_OTHER) {
        return NULL;
    }
    const struct view *source = &op->accesses[0].view;
    const struct view *target = &op->accesses[1].view;
    return source->rank == 0 && target->rank == 0 ? shadow_exactly(source) : NULL;
}

static void add_inputs(struct pending_op *pending, const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (!(access->direction & READS)) {
            continue;
        }
        pending->last_operand_is_integer = access->dtype == DTYPE_OTHER;
        if (access->dtype == DTYPE_OTHER) {
            continue;
        }
        /* The old contents of an output buffer are no input unless some op put them there. */
        const struct version *before =
            access_is_partial_write(access) ? version_before(access) : NULL;
        if (before == NULL || before->is_written) {
            shadow_gather(pending, access);
        }
        /* The probes of overlapping operands cut into each other, and are no less valid. */
        if (!access->is_probed && !shadow_is_measured(&access->view, access->dtype)) {
            pending->has_unseen_inputs = true;
        }
    }
}

/* A cast or gathered copy of a weight is a weight too; the rows that an index picks are not. */
static bool makes_weights(const struct pending_op *pending, const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (op->accesses[i].dtype == DTYPE_OTHER && op->accesses[i].direction & READS) {
            return false;
        }
    }
    return !op->has_unseen_inputs && reads_only_weights(pending);
}

static void add_output(struct pending_op *pending, const struct op *op, struct access *access,
                       const struct version *alias, struct scan_list *scans)
{
    struct version *version = version_create(access, alias != NULL ? alias->dtype : access->dtype);
    version->is_written = true;
    if (alias != NULL) {
        version->is_measured = true;
    } else if (op->may_scan_after && can_scan(op, access)) {
        request_scan(version, scans);
    } else if (op->may_scan_after && dtype_is_float(access->dtype)) {
        coverage_add(MISSED_SCANS, 1);
    }
    access->is_scanned = version->is_measured;
    struct version *before = access_is_partial_write(access) ? version_before(access) : NULL;
    version->is_weight = before != NULL ? before->is_weight : makes_weights(pending, op);
    dataflow_add_output(op, access, version);
    pending_op_add_output(
        pending,
        (struct output){version, before, access->certainty <= CERTAINTY_WINDOWED, access->group});
    shadow_store(version);
    version_release(version);
}

/* Filling a cache column by column would leave ever more versions in one range to look through. */
static void merge_crowd(const struct op *op, const struct view *view)
{
    struct range crowd;
    if (view->rank == 0 || !shadow_is_crowded(view, &crowd)) {
        return;
    }
    struct access all = {.view = view_of_bytes(crowd.start, crowd.end - crowd.start),
                         .direction = WRITES};
    struct pending_op *pending = pending_op_create(PENDING_OP, op);
    pending->effect = EFFECT_MOVE;
    pending->is_bookkeeping = true;
    dataflow_begin_op();
    shadow_gather(pending, &all);
    add_output(pending, op, &all, NULL, NULL);
    pending_ops_submit(pending);
}

void plan_output_scans(const struct op *op, struct scan_list *scans)
{
    for (size_t i = 0; i < op->access_count; i++) {
        merge_crowd(op, &op->accesses[i].view);
    }
    if (unsampled_commit(op)) {
        return;
    }
    const struct version *alias = op->race != NULL ? NULL : aliased_version(op);
    struct pending_op *pending = pending_op_create(alias != NULL ? PENDING_ALIAS : PENDING_OP, op);
    pending->effect = op->effect;
    pending->reads_into = op->reads_into;
    pending->race = op->race;
    pending->kernel_outputs = op->outputs;
    pending->constant = op->constant;
    pending->is_bookkeeping = op->reads_into >= SINK_LOSS && op->reads_into != SINK_CHECK;
    pending->has_unseen_inputs = op->has_unseen_inputs;
    dataflow_begin_op();
    add_inputs(pending, op);
    for (size_t i = 0; i < op->access_count && op->reads_into == SINK_WEIGHTS; i++) {
        shadow_mark_weight(&op->accesses[i].view);
    }
    if (op->may_write_anywhere) {
        memory_touch_all();
    }
    if (op->may_write_anywhere || op->may_follow_pointers) {
        shadow_distrust_all(op);
    }

    for (size_t i = 0; i < op->access_count; i++) {
        struct access *access = &op->accesses[i];
        if (!(access->direction & WRITES)) {
            continue;
        }
        if (access->dtype != DTYPE_OTHER) {
            add_output(pending, op, access, alias, scans);
            continue;
        }
        pending->writes_integers = true;
        if (!access_is_somewhere(access)) {
            shadow_erase(&access->view);
        }
    }
    bool has_results = pending->output_count > 0 || pending->reads_into != SINK_NONE;
    if (has_results || (pending->writes_integers && pending->input_count > 0)) {
        pending->is_bookkeeping |= !has_results; /* a test or a choice has no figures to show */
        unsampled_note_op(pending, op);
        pending_ops_submit(pending);
    } else {
        pending_op_free(pending);
    }
}

void plan_scan_of(struct version *version, const struct op *op, const struct access *access,
                  struct scan_list *scans)
{
    if (can_scan(op, access)) {
        request_scan(version, scans);
    } else {
        coverage_add(MISSED_SCANS, 1);
    }
}

void plan_note_weight(const struct view *view)
{
    shadow_mark_weight(view);
    recent_ops_mark_weight(view_range(view));
}

void plan_note_unseen_work(void)
{
    shadow_distrust_all(NULL);
    memory_touch_all();
}
