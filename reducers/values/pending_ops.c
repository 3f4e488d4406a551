#include "reducers/values/pending_ops.h"

#include "reducers/provenance/recent_ops.h"
#include "reducers/values/propagation.h"

enum {
    WAITING_LIMIT = 1 << 16 /* scans that never land must not make the queue grow without end */
};

/* In issue order, so an op's inputs come from those before it. */
static struct pending_op *waiting;
static struct pending_op **waiting_end = &waiting;
static struct pending_op **newcomers = &waiting; /* since the last pending_ops_advance_newcomers */
static size_t waiting_count;
static uint64_t last_ticket;
static uint64_t last_woken_ticket; /* no later op can have become ready */

static void wake_waiters_of(const struct version *version)
{
    last_woken_ticket = max_u64(last_woken_ticket, version->last_waiter);
}

void version_complete(struct version *version, const struct scan_result *result)
{
    version->is_awaiting_scan = false;
    wake_waiters_of(version);
    if (result != NULL && !version->is_judged) {
        version->result = *result;
        if (version->is_padded_with_inf) {
            version->result.inf_count = result->negative_inf_count;
        }
        version->has_result = true;
    } else {
        version->is_measured = false;
    }
}

/* Its own scans come first: they land last, and hold up no other op. */
static struct version *awaited_by(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->output_count; i++) {
        const struct output *output = &pending->outputs[i];
        if (output->version->is_awaiting_scan) {
            return output->version;
        }
        if (output->before != NULL && !output->before->is_judged) {
            return output->before;
        }
    }
    for (size_t i = 0; i < pending->input_count; i++) {
        if (!pending->inputs[i].version->is_judged) {
            return pending->inputs[i].version;
        }
    }
    return NULL;
}

/* If so, the op will be looked at again once that version has landed or been judged. */
static bool has_to_wait(const struct pending_op *pending)
{
    struct version *awaited = awaited_by(pending);
    if (awaited != NULL) {
        awaited->last_waiter = max_u64(awaited->last_waiter, pending->ticket);
    }
    return awaited != NULL;
}

static void judge(struct pending_op *pending)
{
    bool is_kept = propagate(pending);
    for (size_t i = 0; i < pending->output_count; i++) {
        wake_waiters_of(pending->outputs[i].version);
    }
    if (is_kept) {
        recent_ops_take_over(pending);
    } else {
        pending_op_free(pending);
    }
}

/* Judges every op from `place` on that is ready, and the first `forced` even if they are not. */
static void judge_waiting(struct pending_op **place, size_t forced)
{
    for (size_t seen = 0; *place != NULL; seen++) {
        struct pending_op *pending = *place;
        if (seen >= forced && pending->ticket > last_woken_ticket) {
            break;
        }
        if (seen < forced || !has_to_wait(pending)) {
            *place = pending->next;
            newcomers = newcomers != &pending->next ? newcomers : place;
            waiting_count--;
            judge(pending);
        } else {
            place = &pending->next;
        }
    }
    if (*place == NULL) {
        waiting_end = place;
    }
    last_woken_ticket = 0;
}

void pending_ops_submit(struct pending_op *pending)
{
    pending->ticket = ++last_ticket;
    if (!has_to_wait(pending)) {
        judge(pending);
        return;
    }
    *waiting_end = pending;
    waiting_end = &pending->next;
    if (++waiting_count >= WAITING_LIMIT) {
        judge_waiting(&waiting, WAITING_LIMIT / 2);
    }
}

void pending_ops_advance(void)
{
    judge_waiting(&waiting, 0);
}

void pending_ops_advance_newcomers(void)
{
    judge_waiting(newcomers, 0);
    newcomers = waiting_end;
}

void pending_ops_flush(void)
{
    judge_waiting(&waiting, waiting_count);
}
