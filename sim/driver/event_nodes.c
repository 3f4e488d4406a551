/* Graph nodes that record an event, or wait for its last record before the launch. */
#include "sim/driver/capture.h"

static struct action *create_action(struct event *event, CUgraphNodeType type)
{
    return action_create(&(struct sim_task){
        .name = "event", .data = event, .step = step_nothing, .node_type = type});
}

CUresult event_node_capture_wait(struct stream *stream, struct event *event)
{
    if (stream->capture == NULL) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    struct action *action = create_action(event, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
    capture_add_node(stream, action);
    action_release(action);
    return CUDA_SUCCESS;
}

static CUresult add(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                    size_t count, CUevent handle, CUgraphNodeType type)
{
    struct event *event = NULL;
    TRY(event_find(handle, &event));
    struct action *action = create_action(event, type);
    CUresult result = graph_add_by_hand(added, graph, dependencies, count, action);
    action_release(action);
    return result;
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *added, CUgraph graph,
                                   const CUgraphNode *dependencies, size_t count, CUevent event)
{
    ENTER();
    return add(added, graph, dependencies, count, event, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
}

CUresult cuGraphAddEventWaitNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, CUevent event)
{
    ENTER();
    return add(added, graph, dependencies, count, event, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
}

CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *values)
{
    ENTER();
    REQUIRE(values != NULL);
    if (edges != NULL || values->type != CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
        return not_supported("cuGraphAddNode with edge data, or for other nodes than records");
    }
    return add(added, graph, dependencies, count, values->eventRecord.event, values->type);
}

void event_node_link(const struct node *node, struct work *run)
{
    const struct sim_task *task = &node->action->task;
    bool waits = task->node_type == CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    bool records = task->node_type == CU_GRAPH_NODE_TYPE_EVENT_RECORD;
    struct event *event = waits || records ? handle_find(task->data, HANDLE_EVENT) : NULL;
    if (event != NULL && waits) {
        work_run_after(run, event->work);
    } else if (event != NULL) {
        event->capture_id = 0;
        work_hold(&event->work, run);
    }
}
