#include "interpose/graphs/recording.h"

#include <string.h>

#include "common/base/heap.h"
#include "common/loader/driver_failure.h"
#include "interpose/call/handles.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/thread.h"
#include "interpose/graphs/capture.h"

/* Over all the graphs that exist at one time. */
enum {
    CAPTURED_OP_LIMIT = 1 << 18
};

static size_t captured_op_count;

static void *copy_of(const void *items, size_t size)
{
    return size > 0 ? memcpy(heap_allocate(size), items, size) : NULL;
}

static void free_op(struct captured_op *captured)
{
    heap_free(captured->op.accesses);
    heap_free(captured->before.nodes);
    heap_free(captured->after.nodes);
    heap_free(captured);
}

void recording_release(struct recording *recording)
{
    if (recording == NULL || --recording->references > 0) {
        return;
    }
    for (size_t i = 0; i < recording->op_count; i++) {
        free_op(recording->ops[i]);
    }
    captured_op_count -= recording->op_count;
    graph_uses_free(&recording->uses);
    heap_free(recording->ops);
    heap_free(recording->nodes.nodes);
    heap_free(recording);
}

/* False unless the stream's capture is alive. */
static bool read_frontier(CUstream stream, uint64_t *capture_id, struct frontier *frontier)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    const CUgraphNode *nodes = NULL;
    const CUgraphEdgeData *edge_data = NULL; /* without it, the query fails on a special edge */
    size_t count = 0;
    if (!driver_can_follow_graphs() ||
        !DRIVER_NEED(cuStreamGetCaptureInfo_v3, stream, &status, &id, NULL, &nodes, &edge_data,
                     &count) ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        return false;
    }
    *capture_id = id;
    *frontier = (struct frontier){copy_of(nodes, count * sizeof(CUgraphNode)), count};
    return true;
}

static struct recording *hold_open_recording(uint64_t capture_id)
{
    reducers_lock();
    struct recording *recording = open_recordings();
    while (recording != NULL && recording->id != capture_id) {
        recording = recording->next_open;
    }
    if (recording != NULL) {
        recording->references++;
    }
    reducers_unlock();
    return recording;
}

struct captured_op *captured_op_open(const struct call *call, void *stream)
{
    struct captured_op *captured = HEAP_NEW(struct captured_op);
    uint64_t capture_id = 0;
    captured->stream = stream_named_by(stream, call->hook->is_per_thread);
    if (read_frontier(captured->stream, &capture_id, &captured->before)) {
        captured->recording = hold_open_recording(capture_id);
    }
    if (captured->recording == NULL) {
        coverage_add(MISSED_CAPTURED_CALLS, 1);
        free_op(captured);
        return NULL;
    }
    return captured;
}

void captured_op_describe(struct captured_op *captured, const struct op *op)
{
    captured->op = *op;
    captured->op.accesses = copy_of(op->accesses, op->access_count * sizeof(struct access));
    captured->op.access_capacity = op->access_count;
}

static void append(struct recording *recording, struct captured_op *captured)
{
    graph_uses_add(&recording->uses, &captured->op, captured->is_mark);
    if (!captured->is_mark) {
        memory_note_op(&captured->op); /* later footprints depend on which tensors are fresh */
    }
    recording->ops = heap_make_room(recording->ops, recording->op_count, &recording->op_capacity,
                                    sizeof(struct captured_op *));
    recording->ops[recording->op_count++] = captured;
    captured_op_count++;
}

void captured_op_close(struct captured_op *captured)
{
    struct recording *recording = captured->recording;
    uint64_t capture_id = 0;
    bool is_in_graph = read_frontier(captured->stream, &capture_id, &captured->after) &&
                       capture_id == recording->id;
    reducers_lock();
    if (is_in_graph && captured_op_count < CAPTURED_OP_LIMIT) {
        append(recording, captured);
    } else {
        recording->is_unknown = true;
        coverage_add(MISSED_CAPTURED_CALLS, 1);
        free_op(captured);
    }
    recording_release(recording);
    reducers_unlock();
}

void captured_op_drop(struct captured_op *captured)
{
    reducers_lock();
    recording_release(captured->recording);
    reducers_unlock();
    free_op(captured);
}

bool recording_takes_end_of_step(void)
{
    reducers_lock();
    struct recording *recording = open_recordings();
    while (recording != NULL && recording->thread_serial != this_thread()->serial) {
        recording = recording->next_open;
    }
    if (recording != NULL) {
        recording->ends_step = true;
    }
    reducers_unlock();
    return recording != NULL;
}
