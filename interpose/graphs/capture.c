#include "interpose/graphs/capture.h"

#include <stdatomic.h>

#include "common/base/heap.h"
#include "common/loader/driver_failure.h"
#include "interpose/call/handles.h"
#include "interpose/call/lifecycle.h"
#include "interpose/core/thread.h"
#include "reducers/order/order.h"

typedef struct buffer *buffer_finder(uint64_t address);

static struct recording *first_open;
static atomic_bool has_had_capture; /* spares the lock to each allocation of a job without graphs */
static struct table recordings_by_graph;
static struct table recordings_by_node;

struct recording *open_recordings(void)
{
    return first_open;
}

struct recording *recording_of_graph(CUgraph graph)
{
    return table_get(&recordings_by_graph, (uintptr_t)graph);
}

/* Takes the capture that began on the stream off the list of open ones. */
static struct recording *take_open(CUstream origin)
{
    for (struct recording **place = &first_open; *place != NULL; place = &(*place)->next_open) {
        struct recording *recording = *place;
        if (recording->origin == origin &&
            (origin != CU_STREAM_PER_THREAD || recording->thread_serial == this_thread()->serial)) {
            *place = recording->next_open;
            return recording;
        }
    }
    return NULL;
}

static void forget_graph(CUgraph graph)
{
    struct recording *recording = table_remove(&recordings_by_graph, (uintptr_t)graph);
    for (size_t i = 0; recording != NULL && i < recording->nodes.count; i++) {
        uint64_t node = (uintptr_t)recording->nodes.nodes[i];
        if (table_get(&recordings_by_node, node) == recording) {
            table_remove(&recordings_by_node, node);
        }
    }
    recording_release(recording);
}

static void open_recording(struct call *call)
{
    CUstream stream = (CUstream)call->subject;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    if (!DRIVER_NEED(cuStreamGetCaptureInfo_v3, stream, &status, &id, &graph, NULL, NULL, NULL) ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        return;
    }
    struct recording *recording = HEAP_NEW(struct recording);
    *recording = (struct recording){
        .references = 1,
        .uses.capture_site = site_here(),
        .stand_in = {.context = call->stream->context, .label.kind = STREAM_NON_BLOCKING},
        .graph = graph,
        .id = id,
        .origin = stream,
        .thread_serial = call->thread->serial,
    };
    reducers_lock();
    recording_release(take_open(stream)); /* destroying a stream ends its capture */
    recording->next_open = first_open;
    first_open = recording;
    has_had_capture = true;
    /*
     * The call that begins a capture may first set constants that each replay sets again, as
     * PyTorch does for its random numbers. Nothing orders the two, but the job has no part in that.
     */
    order_forget_issued_at(recording->uses.capture_site);
    reducers_unlock();
}

/* The stream is looked up first, since a stream that is being captured must not be asked much. */
void on_begin_capture(struct call *call, CUstream stream)
{
    if (!call->has_returned && call_find_stream(call, stream) && driver_can_follow_graphs()) {
        call->subject = (uintptr_t)stream_named_by(stream, call->hook->is_per_thread);
        call->finish = open_recording;
    }
}

static struct frontier nodes_of(CUgraph graph)
{
    size_t count = 0;
    if (!DRIVER_NEED(cuGraphGetNodes, graph, NULL, &count) || count == 0) {
        return (struct frontier){0};
    }
    CUgraphNode *nodes = heap_allocate(count * sizeof(CUgraphNode));
    bool has_nodes = DRIVER_NEED(cuGraphGetNodes, graph, nodes, &count);
    return (struct frontier){nodes, has_nodes ? count : 0};
}

static void close_recording(struct call *call)
{
    reducers_lock();
    struct recording *recording = take_open((CUstream)call->subject);
    reducers_unlock();
    if (recording == NULL) {
        return;
    }
    CUgraph graph = recording->graph;
    if (call->status == CUDA_SUCCESS) {
        recording->nodes = nodes_of(graph);
    }
    reducers_lock();
    if (call->status == CUDA_SUCCESS) {
        forget_graph(graph);
        table_put(&recordings_by_graph, (uintptr_t)graph, recording);
        for (size_t i = 0; i < recording->nodes.count; i++) {
            table_put(&recordings_by_node, (uintptr_t)recording->nodes.nodes[i], recording);
        }
    } else {
        recording_release(recording);
    }
    reducers_unlock();
}

void on_end_capture(struct call *call, CUstream stream)
{
    call->subject = (uintptr_t)stream_named_by(stream, call->hook->is_per_thread);
    call->finish = close_recording;
    call->finishes_on_failure = true;
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_graph_destroy(struct call *call, CUgraph graph)
{
    (void)call;
    reducers_lock();
    forget_graph(graph);
    reducers_unlock();
}

void on_node_edit(struct call *call, CUgraphNode node)
{
    reducers_lock();
    struct recording *recording = table_get(&recordings_by_node, (uintptr_t)node);
    if (recording != NULL) {
        recording->is_unknown = true;
    } else if (!call_is_nested(call)) {
        /* A node does not say which graph it is in, and it may be in one that is being captured. */
        for (recording = first_open; recording != NULL; recording = recording->next_open) {
            recording->is_unknown = true;
        }
    }
    reducers_unlock();
}

bool graphs_may_be_capturing(const void *stream)
{
    if (!has_had_capture) {
        return false;
    }
    reducers_lock();
    bool is_any_open = first_open != NULL;
    reducers_unlock();
    if (!is_any_open || stream == NULL) {
        return is_any_open;
    }
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream != CU_STREAM_LEGACY &&
           DRIVER_NEED(cuStreamIsCapturing, (CUstream)stream, &status) &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

static const struct buffer *needed_buffer_at(uint64_t address, buffer_finder *find)
{
    const struct buffer *buffer = find(address);
    bool starts_here = buffer != NULL && buffer->node.range.start == address;
    return starts_here && graph_needs(buffer) ? buffer : NULL;
}

static void note_free(uint64_t address, buffer_finder *find, const char *name)
{
    if (!graph_buffers_exist()) {
        return;
    }
    reducers_lock();
    bool is_needed = needed_buffer_at(address, find) != NULL;
    reducers_unlock();
    if (!is_needed) {
        return;
    }
    const struct site *site = site_here();
    reducers_lock();
    const struct buffer *buffer = needed_buffer_at(address, find);
    if (buffer != NULL) {
        graph_note_free(buffer, name, site);
    }
    reducers_unlock();
}

void graphs_note_free(uint64_t address, const char *name)
{
    note_free(address, memory_allocation_at, name);
}

void graphs_note_block_free(uint64_t address)
{
    note_free(address, memory_block_at, "the caching allocator");
}
