#include "reducers/values/unwritten.h"

#include "reducers/findings/finding_access.h"
#include "reducers/memory/memory.h"
#include "reducers/provenance/value_finding.h"
#include "reducers/values/garbage.h"

static void report(const struct op *op, const struct buffer *block)
{
    struct op_label label = label_of(op);
    /* No error: a write may have come by a way that the guard does not see, such as RDMA. */
    struct finding *finding =
        value_finding_open_on("unwritten", SEVERITY_WARNING, key_of_op(&label), &label);
    if (finding == NULL) {
        return;
    }
    finding->evidence.topic = TOPIC_UNWRITTEN;
    finding_set_buffer(finding, block);
    finding_add_op(finding, "read", &label);
    value_finding_set_frames(finding, recent_ops_up_to(op->index));
    finding_publish(finding);
}

/* To warm up for a capture, PyTorch runs backward passes on empty gradients and drops the results.
 */
static bool is_dry_run(const struct op *op, const struct buffer *block)
{
    const struct site *site = block->site;
    return op->scope.phase == PHASE_BACKWARD && site != NULL && site->depth > 0 &&
           site->frames[0].text != NULL && frame_is_plumbing(site->frames[0].text);
}

/* Padding is copied and sent in healthy jobs, and computed on only beside written elements. */
static bool computes_on(const struct op *op, const struct access *access)
{
    return (op->effect == EFFECT_COMPUTE || op->effect == EFFECT_SOFTMAX) &&
           access->direction & READS && access_is_whole(access) &&
           !access_is_partial_write(access) && dtype_is_float(access->dtype);
}

void unwritten_check(const struct op *op)
{
    const struct buffer *empty = NULL;
    bool meets_garbage = false;
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        const struct buffer *block = memory_buffer_at(access->view.base);
        if (block == NULL || block->is_placeholder) {
            continue;
        }
        meets_garbage |= garbage_concerns(block, access);
        if (!block->is_written && empty == NULL && computes_on(op, access) &&
            block_is_unwritten(block) && !is_dry_run(op, block)) {
            empty = block;
        }
    }
    if (empty != NULL) {
        report(op, empty);
    }
    if (meets_garbage) {
        garbage_follow(op);
    }
}
