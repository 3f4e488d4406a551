#include "sim/driver/queue.h"

#include "sim/driver/stream.h"

#include <inttypes.h>

static const double STALL_SECONDS = 5;

static CUgraphNodeType type_of(const struct work *work)
{
    return work->action != NULL ? work->action->task.node_type : CU_GRAPH_NODE_TYPE_EMPTY;
}

/* The queue itself does the waiting for these. */
static bool waits_in_queue(const struct work *work)
{
    CUgraphNodeType type = type_of(work);
    return type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP || type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT;
}

bool queue_has_dispatched(const struct work *work)
{
    return work == NULL || work->is_done || (work->is_started && !waits_in_queue(work));
}

/*
 * Records, event waits and a pool's bookkeeping only order other work. PyTorch and NCCL put some
 * behind every collective, and Megatron-LM still gets its overlap.
 */
static bool needs_dispatch(const struct work *work)
{
    CUgraphNodeType type = type_of(work);
    return type != CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
           type != CU_GRAPH_NODE_TYPE_WAIT_EVENT && type != CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
           type != CU_GRAPH_NODE_TYPE_MEM_FREE;
}

void queue_take_turn(struct work *work)
{
    if (settings()->has_single_queue && needs_dispatch(work)) {
        work_hold(&work->ahead, work->context->last_in_queue);
        work_hold(&work->context->last_in_queue, work);
    }
}

/* The running work that the head of a queue waits for, if there is any. */
static const struct work *running_obstacle(const struct work *head)
{
    const struct work *work = head;
    while (work != NULL && !work->is_started) {
        work = work_obstacle(work);
    }
    return work;
}

void queue_report_stall(const struct work *oldest)
{
    static bool has_told;
    if (!settings()->has_single_queue || has_told) {
        return;
    }
    for (const struct work *held = oldest; held != NULL; held = held->newer) {
        const struct work *head = held->ahead;
        if (queue_has_dispatched(head) || head->stream_id == held->stream_id) {
            continue;
        }
        const struct work *running = running_obstacle(head);
        if (running != NULL && sim_seconds() - running->start_seconds > STALL_SECONDS) {
            sim_say("the single hardware queue has stalled for %.0f s: %s on stream %" PRIu64
                    " is held up by %s on stream %" PRIu64 ", which waits for the end of %s",
                    STALL_SECONDS, held->action->task.name, held->stream_id,
                    head->action->task.name, head->stream_id, running->action->task.name);
            has_told = true;
        }
        return;
    }
}

static void drop_first(struct launch_queue *queue)
{
    struct work *first = queue->first;
    queue->first = first->next_launch;
    queue->count--;
    work_release(first);
}

void queue_clear(struct launch_queue *queue)
{
    while (queue->count > 0) {
        drop_first(queue);
    }
}

void queue_count_launch(struct stream *stream, struct work *work)
{
    struct launch_queue *queue =
        settings()->has_single_queue ? &stream->handle.context->launches : &stream->launches;
    if (work->action != NULL && !needs_dispatch(work)) {
        return;
    }
    work->references++;
    *(queue->count > 0 ? &queue->last->next_launch : &queue->first) = work;
    queue->last = work;
    queue->count++;
    while (queue->count > 0 && queue_has_dispatched(queue->first)) {
        drop_first(queue);
    }
    size_t depth = (size_t)settings()->queue_depth;
    if (queue->count > depth) {
        /* Each thread that is waiting already has taken one more place. */
        struct work *in_the_way = queue->first;
        for (size_t place = depth + 1; place < queue->count; place++) {
            in_the_way = in_the_way->next_launch;
        }
        schedule_wait_for_dispatch(in_the_way);
    }
}
