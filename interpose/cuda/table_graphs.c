/* The driver's wrapped functions that capture, edit and instantiate graphs. */
#include "interpose/cuda/driver_rows.h"
#include "interpose/cuda/syncs.h"
#include "interpose/graphs/capture.h"
#include "interpose/graphs/executables.h"

static void note_event_in(struct call *call, const CUgraphNodeParams *values)
{
    if (values != NULL && values->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
        on_event_record_node(call, values->eventRecord.event);
    }
}

// clang-format off
#define GRAPH (CUgraph, graph)
#define EXECUTABLE (CUgraphExec, executable)
#define NODE (CUgraphNode, node)
#define MEMBER_OF(pointer, member) ((pointer) != NULL ? &(pointer)->member : NULL)
#define OLD_INSTANTIATE (CUgraphExec *, executable), GRAPH, (CUgraphNode *, node), (char *, log), (size_t, log_size)
#define ON_OLD_INSTANTIATE on_instantiate(call, executable, graph, 0, (struct blamed_nodes){.node = node})
#define ON_NODE_EDIT on_node_edit(call, node)
#define ON_EXECUTABLE_EDIT on_executable_edit(call, executable)

STREAMED(cuStreamBeginCapture, , 10000, _ptsz, 10000, on_begin_capture(call, stream), STREAM)
STREAMED(cuStreamBeginCapture, _v2, 10010, _ptsz, 10010, on_begin_capture(call, stream), STREAM, (CUstreamCaptureMode, mode))
STREAMED(cuStreamEndCapture, , 10000, _ptsz, 10000, on_end_capture(call, stream), STREAM, (CUgraph *, graph))
DRIVER(cuGraphDestroy, , 10000, on_graph_destroy(call, graph), GRAPH)
DRIVER(cuGraphInstantiate, , 10000, ON_OLD_INSTANTIATE, OLD_INSTANTIATE)
DRIVER(cuGraphInstantiate, _v2, 11000, ON_OLD_INSTANTIATE, OLD_INSTANTIATE)
DRIVER(cuGraphInstantiateWithFlags, , 11040, on_instantiate(call, executable, graph, flags, (struct blamed_nodes){0}),
    (CUgraphExec *, executable), GRAPH, (unsigned long long, flags))
STREAMED(cuGraphInstantiateWithParams, , 12000, _ptsz, 12000,
    on_instantiate(call, executable, graph, asked != NULL ? asked->flags : 0, (struct blamed_nodes){.node = MEMBER_OF(asked, hErrNode_out)}),
    (CUgraphExec *, executable), GRAPH, (CUDA_GRAPH_INSTANTIATE_PARAMS *, asked))
DRIVER(cuGraphExecUpdate, , 10020, on_executable_update(call, executable, graph, (struct blamed_nodes){.node = node}),
    EXECUTABLE, GRAPH, (CUgraphNode *, node), (CUgraphExecUpdateResult *, result))
DRIVER(cuGraphExecUpdate, _v2, 12000,
    on_executable_update(call, executable, graph, (struct blamed_nodes){MEMBER_OF(info, errorNode), MEMBER_OF(info, errorFromNode)}),
    EXECUTABLE, GRAPH, (CUgraphExecUpdateResultInfo *, info))
STREAMED(cuGraphUpload, , 11010, _ptsz, 11010, on_stream_action(call, stream), EXECUTABLE, STREAM)
DRIVER(cuGraphExecDestroy, , 10000, on_executable_destroy(call, executable), EXECUTABLE)

/* Most added nodes and changed edges need no wrapper: the graph is read when it is instantiated. */
DRIVER(cuGraphDestroyNode, , 10000, ON_NODE_EDIT, NODE)
DRIVER(cuGraphNodeSetParams, , 12020, ON_NODE_EDIT; note_event_in(call, values), NODE, (CUgraphNodeParams *, values))
DRIVER(cuGraphKernelNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_KERNEL_NODE_PARAMS_v1 *, values))
DRIVER(cuGraphKernelNodeSetParams, _v2, 12000, ON_NODE_EDIT, NODE, (const CUDA_KERNEL_NODE_PARAMS_v2 *, values))
DRIVER(cuGraphMemcpyNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_MEMCPY3D *, values))
DRIVER(cuGraphMemsetNodeSetParams, , 10000, ON_NODE_EDIT, NODE, (const CUDA_MEMSET_NODE_PARAMS *, values))
DRIVER(cuGraphNodeSetEnabled, , 11060, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (unsigned, is_enabled))
DRIVER(cuGraphExecNodeSetParams, , 12020, ON_EXECUTABLE_EDIT; note_event_in(call, values),
    EXECUTABLE, NODE, (CUgraphNodeParams *, values))
DRIVER(cuGraphExecKernelNodeSetParams, , 10010, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_KERNEL_NODE_PARAMS_v1 *, values))
DRIVER(cuGraphExecKernelNodeSetParams, _v2, 12000, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_KERNEL_NODE_PARAMS_v2 *, values))
DRIVER(cuGraphExecMemcpyNodeSetParams, , 10020, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_MEMCPY3D *, values), (CUcontext, context))
DRIVER(cuGraphExecMemsetNodeSetParams, , 10020, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, (const CUDA_MEMSET_NODE_PARAMS *, values),
    (CUcontext, context))
DRIVER(cuGraphExecChildGraphNodeSetParams, , 11010, ON_EXECUTABLE_EDIT, EXECUTABLE, NODE, GRAPH)

/* Whatever else is known of a graph, its launches will record these events. */
#define NEW_NODE (CUgraphNode *, node), GRAPH, (const CUgraphNode *, dependencies)

DRIVER(cuGraphAddEventRecordNode, , 11010, on_event_record_node(call, event), NEW_NODE, (size_t, count), EVENT)
DRIVER(cuGraphEventRecordNodeSetEvent, , 11010, on_event_record_node(call, event), NODE, EVENT)
DRIVER(cuGraphExecEventRecordNodeSetEvent, , 11010, on_event_record_node(call, event), EXECUTABLE, NODE, EVENT)
DRIVER(cuGraphAddNode, , 12020, note_event_in(call, values), NEW_NODE, (size_t, count), (CUgraphNodeParams *, values))
DRIVER(cuGraphAddNode, _v2, 12030, note_event_in(call, values),
    NEW_NODE, (const CUgraphEdgeData *, edges), (size_t, count), (CUgraphNodeParams *, values))
// clang-format on
