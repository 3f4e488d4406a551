#include "interpose/call/captured_ops.h"

#include "common/loader/driver_failure.h"
#include "interpose/core/emit.h"

/* Returns the id of the stream's capture, or 0 unless that is alive. */
static uint64_t read_frontier(CUstream stream, struct frontier *frontier)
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
        return 0;
    }
    *frontier = (struct frontier){heap_copy(nodes, count * sizeof(CUgraphNode)), count};
    return id;
}

struct captured_op *captured_op_open(void *stream)
{
    struct captured_op *captured = HEAP_NEW(struct captured_op);
    captured->stream = stream;
    uint64_t id = read_frontier(stream, &captured->before);
    emit(&(struct event){EVENT_CAPTURE, .capture = {CAPTURE_OPENS_OP, id, .op = captured}});
    if (captured->recording == NULL) {
        coverage_add(MISSED_CAPTURED_CALLS, 1);
        captured_op_end(captured, false);
        return NULL;
    }
    return captured;
}

/* An op with no name was never described: its handler had turned the call down. */
void captured_op_end(struct captured_op *captured, bool is_in_graph)
{
    struct capture capture = {CAPTURE_DROPS_OP, .op = captured};
    if (is_in_graph && captured->op.name != NULL) {
        capture.action = CAPTURE_CLOSES_OP;
        capture.id = read_frontier(captured->stream, &captured->after);
    }
    emit(&(struct event){EVENT_CAPTURE, .capture = capture});
}

bool stream_may_be_captured(const void *stream)
{
    if (!engine_has_open_capture()) {
        return false;
    }
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream == NULL || (stream != CU_STREAM_LEGACY &&
                              DRIVER_NEED(cuStreamIsCapturing, (CUstream)stream, &status) &&
                              status == CU_STREAM_CAPTURE_STATUS_ACTIVE);
}
