#include "reducers/values/pending_ops.h"

#include "reducers/provenance/recent_ops.h"
#include "reducers/values/propagation.h"

enum {
    WAITING_LIMIT = 1 << 16 /* scans that never land must not make the queue grow without end */
};

/* In issue order, so a link's inputs come from links before it. */
static struct link *waiting;
static struct link **waiting_end = &waiting;
static struct link **newcomers = &waiting; /* since the last lineage_advance_newcomers */
static size_t waiting_count;
static uint64_t last_ticket;
static uint64_t last_woken_ticket; /* no later link can have become ready */

static void wake_waiters_of(const struct value *value)
{
    last_woken_ticket = max_u64(last_woken_ticket, value->last_waiter);
}

void value_complete(struct value *value, const struct scan_result *result)
{
    value->is_awaiting_scan = false;
    wake_waiters_of(value);
    if (result != NULL && !value->is_judged) {
        value->result = *result;
        if (value->is_padded_with_inf) {
            value->result.inf_count = result->negative_inf_count;
        }
        value->has_result = true;
    } else {
        value->is_measured = false;
    }
}

/* Its own scans come first: they land last, and hold up no other link. */
static struct value *awaited_by(const struct link *link)
{
    for (size_t i = 0; i < link->output_count; i++) {
        const struct output *output = &link->outputs[i];
        if (output->value->is_awaiting_scan) {
            return output->value;
        }
        if (output->before != NULL && !output->before->is_judged) {
            return output->before;
        }
    }
    for (size_t i = 0; i < link->input_count; i++) {
        if (!link->inputs[i].value->is_judged) {
            return link->inputs[i].value;
        }
    }
    return NULL;
}

/* If so, the link will be looked at again once that value has landed or been judged. */
static bool has_to_wait(const struct link *link)
{
    struct value *awaited = awaited_by(link);
    if (awaited != NULL) {
        awaited->last_waiter = max_u64(awaited->last_waiter, link->ticket);
    }
    return awaited != NULL;
}

static void judge(struct link *link)
{
    bool is_in_history = taint_propagate(link);
    for (size_t i = 0; i < link->output_count; i++) {
        wake_waiters_of(link->outputs[i].value);
    }
    if (is_in_history) {
        history_take_over(link);
    } else {
        link_free(link);
    }
}

/* Judges every link from `place` on that is ready, and the first `forced` even if they are not. */
static void judge_waiting(struct link **place, size_t forced)
{
    for (size_t seen = 0; *place != NULL; seen++) {
        struct link *link = *place;
        if (seen >= forced && link->ticket > last_woken_ticket) {
            break;
        }
        if (seen < forced || !has_to_wait(link)) {
            *place = link->next;
            newcomers = newcomers != &link->next ? newcomers : place;
            waiting_count--;
            judge(link);
        } else {
            place = &link->next;
        }
    }
    if (*place == NULL) {
        waiting_end = place;
    }
    last_woken_ticket = 0;
}

void lineage_submit(struct link *link)
{
    link->ticket = ++last_ticket;
    if (!has_to_wait(link)) {
        judge(link);
        return;
    }
    *waiting_end = link;
    waiting_end = &link->next;
    if (++waiting_count >= WAITING_LIMIT) {
        judge_waiting(&waiting, WAITING_LIMIT / 2);
    }
}

void lineage_advance(void)
{
    judge_waiting(&waiting, 0);
}

void lineage_advance_newcomers(void)
{
    judge_waiting(newcomers, 0);
    newcomers = waiting_end;
}

void lineage_flush(void)
{
    judge_waiting(&waiting, waiting_count);
}
