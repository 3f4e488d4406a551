#include "reducers/graphs/recording.h"

#include "reducers/order/order.h"

/* Over all the graphs that exist at one time. */
enum {
    CAPTURED_OP_LIMIT = 1 << 18
};

static size_t captured_op_count;
static struct recording *first_open;
READ_MOSTLY static atomic_size_t open_count;
static struct table recordings_by_graph;
static struct table recordings_by_node;

static void free_op(struct captured_op *captured)
{
    heap_free(captured->op.accesses);
    heap_free(captured->before.nodes);
    heap_free(captured->after.nodes);
    heap_free(captured);
}

void recording_release(struct recording *recording)
{
    INVARIANT(recording == NULL || recording->references > 0);
    if (recording == NULL || --recording->references > 0) {
        return;
    }
    for (size_t i = 0; i < recording->ops.count; i++) {
        free_op(recording->ops.items[i]);
    }
    captured_op_count -= recording->ops.count;
    graph_uses_free(&recording->uses);
    heap_free(recording->ops.items);
    heap_free(recording->nodes.nodes);
    heap_free(recording);
}

void captured_op_describe(struct captured_op *captured, const struct op *op)
{
    captured->op = *op;
    captured->op.accesses = heap_copy(op->accesses, op->access_count * sizeof(struct access));
    captured->op.access_capacity = op->access_count;
}

static void append(struct recording *recording, struct captured_op *captured)
{
    if (!captured->is_mark) {
        blocks_place_op(&recording->trail, &captured->op);
    }
    graph_uses_add(&recording->uses, &captured->op, captured->is_mark);
    if (!captured->is_mark) {
        memory_note_op(&captured->op); /* later footprints depend on which tensors are fresh */
    }
    if (captured->communicator != 0) {
        recording->stand_in.last_kernel = NULL;
    }
    recording->has_forward_ops |= captured->op.scope.phase == PHASE_FORWARD;
    APPEND(recording->ops, captured);
    captured_op_count++;
}

static void open_op(struct captured_op *captured, uint64_t id)
{
    struct recording *recording = first_open;
    while (recording != NULL && recording->id != id) {
        recording = recording->next_open;
    }
    if (recording != NULL) {
        recording->references++;
        captured->recording = recording;
        captured->op.stream = &recording->stand_in;
    }
}

static void close_op(struct captured_op *captured, uint64_t id)
{
    struct recording *recording = captured->recording;
    if (id == recording->id && captured_op_count < CAPTURED_OP_LIMIT) {
        append(recording, captured);
    } else {
        recording->is_unknown = true;
        coverage_add(MISSED_CAPTURED_CALLS, 1);
        free_op(captured);
    }
    recording_release(recording);
}

/* Takes the capture that began on the stream off the list of open ones. */
static struct recording *take_open(const struct capture *capture)
{
    for (struct recording **place = &first_open; *place != NULL; place = &(*place)->next_open) {
        struct recording *recording = *place;
        if (recording->origin == capture->origin && (capture->origin != CU_STREAM_PER_THREAD ||
                                                     recording->thread_serial == capture->thread)) {
            *place = recording->next_open;
            open_count--;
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

static void begin(const struct capture *capture)
{
    recording_release(take_open(capture)); /* destroying a stream ends its capture */
    struct recording *recording = HEAP_NEW(struct recording);
    *recording = (struct recording){
        .references = 1,
        .uses.capture_site = capture->site,
        .stand_in = {.context = capture->context, .label.kind = STREAM_NON_BLOCKING},
        .next_open = first_open,
        .graph = capture->graph,
        .id = capture->id,
        .origin = capture->origin,
        .thread_serial = capture->thread,
    };
    first_open = recording;
    open_count++;
    /*
     * The call that begins a capture may first set constants that each replay sets again, as
     * PyTorch does for its random numbers. Nothing orders the two, but the job has no part in that.
     */
    order_forget_issued_at(capture->site);
}

static void end(struct capture *capture, bool has_graph)
{
    struct recording *recording = take_open(capture);
    if (recording != NULL && has_graph) {
        capture->graph = recording->graph;
        forget_graph(recording->graph);
        table_put(&recordings_by_graph, (uintptr_t)recording->graph, recording);
    } else {
        recording_release(recording);
    }
}

static void list_nodes(struct recording *recording, struct frontier nodes)
{
    recording->nodes = nodes;
    for (size_t i = 0; i < nodes.count; i++) {
        table_put(&recordings_by_node, (uintptr_t)nodes.nodes[i], recording);
    }
}

static void note_edit(const void *node, bool is_nested)
{
    struct recording *recording = table_get(&recordings_by_node, (uintptr_t)node);
    if (recording != NULL) {
        recording->is_unknown = true;
    } else if (!is_nested) {
        /* A node does not say which graph it is in, and it may be in one that is being captured. */
        for (recording = first_open; recording != NULL; recording = recording->next_open) {
            recording->is_unknown = true;
        }
    }
}

void handle_capture(struct event *event)
{
    struct capture *capture = &event->capture;
    switch (capture->action) {
    case CAPTURE_BEGINS:
        begin(capture);
        break;
    case CAPTURE_OPENS_OP:
        open_op(capture->op, capture->id);
        break;
    case CAPTURE_CLOSES_OP:
        close_op(capture->op, capture->id);
        break;
    case CAPTURE_DROPS_OP:
        recording_release(capture->op->recording);
        free_op(capture->op);
        break;
    case CAPTURE_ENDS:
        end(capture, event->when == AFTER_SUCCESS);
        break;
    case CAPTURE_LISTS_NODES:
        if (recording_of_graph(capture->graph) != NULL) {
            list_nodes(recording_of_graph(capture->graph), capture->nodes);
        }
        break;
    case CAPTURE_EDITS_NODE:
        note_edit(capture->node, event->is_nested);
        break;
    case CAPTURE_DESTROYS_GRAPH:
        forget_graph(capture->graph);
        break;
    }
}

struct recording *recording_of_graph(CUgraph graph)
{
    return table_get(&recordings_by_graph, (uintptr_t)graph);
}

bool recordings_are_open(void)
{
    return open_count > 0;
}

bool graph_is_being_captured(CUgraph graph)
{
    const struct recording *recording = first_open;
    while (recording != NULL && recording->graph != graph) {
        recording = recording->next_open;
    }
    return recording != NULL;
}

bool recording_takes_end_of_step(uint64_t thread)
{
    struct recording *recording = first_open;
    while (recording != NULL && recording->thread_serial != thread) {
        recording = recording->next_open;
    }
    if (recording != NULL) {
        recording->ends_step = true;
    }
    return recording != NULL;
}
