#include "reducers/values/unsampled.h"

#include "reducers/findings/trace_queue.h"
#include "reducers/order/streams.h"
#include "reducers/provenance/dataflow.h"
#include "reducers/values/shadow_map.h"

/* The first op of each gap and of each step is judged, for the recent ops and the step's record. */
static bool is_in_gap;
static uint32_t last_step;

void unsampled_note_op(struct pending_op *pending, const struct op *op)
{
    if (!pending->is_bookkeeping) {
        pending->is_unsampled = op->is_unsampled;
        pending->follows_sample = !is_in_gap;
        is_in_gap = op->is_unsampled;
        last_step = op->step;
    }
}

static bool only_computes(const struct op *op)
{
    return (op->effect == EFFECT_COMPUTE || op->effect == EFFECT_SOFTMAX) && op->race == NULL &&
           op->reads_into == SINK_NONE && !op->may_write_anywhere && !op->may_follow_pointers;
}

static struct glance glance_at_inputs(const struct op *op)
{
    struct glance glance = {.step = op->step, .has_only_weights = !op->has_unseen_inputs};
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & READS && access->dtype == DTYPE_OTHER) {
            glance.has_only_weights = false;
        } else if (access->direction & READS) {
            shadow_glance(access, &glance);
        }
    }
    return glance;
}

static void store_output(const struct op *op, const struct access *access,
                         const struct glance *inputs)
{
    struct version *version = shadow_renew(access);
    version->is_written = true;
    version->is_judged = true;
    version->is_weight = inputs->has_values && inputs->has_only_weights;
    version->producer.label = label_of(op);
    version->producer.cause = CAUSE_UNSCANNED;
    version->producer.index = op->index;
    version->producer.follows_fp16_gradients =
        inputs->follows_fp16_gradients ||
        (op->scope.phase == PHASE_BACKWARD && access->dtype == DTYPE_F16);
    dataflow_add_output(op, access, version);
}

bool unsampled_commit(const struct op *op)
{
    if (!op->is_unsampled || op->may_scan_after || !is_in_gap || op->step != last_step ||
        !only_computes(op) || trace_wants(op->step)) {
        return false;
    }
    dataflow_begin_op();
    struct glance inputs = glance_at_inputs(op);
    if (inputs.needs_judging) {
        return false;
    }
    for (size_t i = 0; i < op->access_count; i++) {
        struct access *access = &op->accesses[i];
        if (!(access->direction & WRITES)) {
            continue;
        }
        access->is_scanned = false;
        if (access->dtype != DTYPE_OTHER) {
            store_output(op, access, &inputs);
        } else if (!access_is_somewhere(access)) {
            shadow_erase(&access->view);
        }
    }
    return true;
}
