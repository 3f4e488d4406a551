/* Order made by graph nodes, semaphores and calls that touch no bytes. */
#include <cuda.h>
#include <fcntl.h>

#include "tests/scenarios/capture.h"
#include "tests/scenarios/contest.h"

enum {
    SPINNING_HOST_THREAD = 1
};

static void produce(void)
{
    copy(x, pinned, BYTES, stream_a);
}

static void consume(void)
{
    copy(y, x, BYTES, stream_b);
}

static CUgraph empty_graph(void)
{
    CUgraph graph = NULL;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

REPEATED(node_waits)
{
    CUgraph graph = empty_graph();
    CUgraphNode node = NULL;
    produce();
    CHECK(cuGraphAddEventWaitNode(&node, graph, NULL, 0, record_event(stream_a)));
    replay(instantiate(graph), is_fixed() ? stream_b : stream_c);
    consume();
}

static void through_record_node(void (*add_node)(CUgraph graph, CUevent event))
{
    CUgraph graph = empty_graph();
    CUevent event = record_event(stream_c);
    add_node(graph, event);
    produce();
    replay(instantiate(graph), stream_a);
    CHECK(cuStreamWaitEvent(is_fixed() ? stream_b : stream_c, event, 0));
    consume();
}

static void add_record_node(CUgraph graph, CUevent event)
{
    CUgraphNode node = NULL;
    CHECK(cuGraphAddEventRecordNode(&node, graph, NULL, 0, event));
}

static void add_general_node(CUgraph graph, CUevent event)
{
    CUgraphNode node = NULL;
    CUgraphNodeParams values = {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD};
    values.eventRecord.event = event;
    CHECK(cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &values));
}

REPEATED(node_records)
{
    through_record_node(add_record_node);
}

REPEATED(general_node_records)
{
    through_record_node(add_general_node);
}

REPEATED(semaphore_is_awaited)
{
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description = {
        .type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
        .handle.fd = open("/dev/null", O_RDONLY),
    };
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signalled = {.params.fence.value = 1};
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS awaited = {.params.fence.value = 1};
    CUexternalSemaphore semaphore = NULL;
    CHECK(cuImportExternalSemaphore(&semaphore, &description));
    produce();
    CHECK(cuSignalExternalSemaphoresAsync(&semaphore, &signalled, 1, stream_a));
    CHECK(cuWaitExternalSemaphoresAsync(&semaphore, &awaited, 1, is_fixed() ? stream_b : stream_c));
    consume();
}

/* Once it is exported, another process may record it behind anything. */
SCENARIO(event_for_other_processes)
{
    CUevent event = NULL;
    CUipcEventHandle handle;
    set_up();
    CHECK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    if (has_flag("exported")) {
        CHECK(cuIpcGetEventHandle(&handle, event));
    }
    produce();
    CHECK(cuStreamWaitEvent(stream_b, event, 0));
    consume();
}

static CUdeviceptr managed;

static void between_blocking_streams(void (*act_in)(CUstream stream))
{
    CHECK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    copy(x, pinned, BYTES, new_stream(cudaStreamDefault));
    act_in(is_fixed() ? CU_STREAM_LEGACY : stream_c);
    copy(y, x, BYTES, cudaStreamPerThread);
}

static void prefetch(CUstream stream)
{
    CUmemLocation first_device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CHECK(cuMemPrefetchAsync_v2(managed, BYTES, first_device, 0, stream));
}

static void attach(CUstream stream)
{
    CHECK(cuStreamAttachMemAsync(stream, managed, 0, CU_MEM_ATTACH_GLOBAL));
}

static void upload_graph(CUstream stream)
{
    CHECK(cuGraphUpload(instantiate(empty_graph()), stream));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void call_the_host(CUstream stream)
{
    CUresult (*launch)(CUstream, CUhostFn, void *, unsigned) =
        undeclared_function("cuLaunchHostFunc_v2");
    CHECK(launch(stream, do_nothing, NULL, SPINNING_HOST_THREAD));
}

REPEATED(prefetch_as_barrier)
{
    between_blocking_streams(prefetch);
}

REPEATED(attachment_as_barrier)
{
    between_blocking_streams(attach);
}

REPEATED(graph_upload_as_barrier)
{
    between_blocking_streams(upload_graph);
}

REPEATED(spinning_host_function_as_barrier)
{
    between_blocking_streams(call_the_host);
}

static void copy_x_to_y(void)
{
    copy(y, x, BYTES, stream_c);
}

SCENARIO(instantiated_with_a_log)
{
    CUresult (*instantiate_with_log)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t) =
        undeclared_function("cuGraphInstantiate_v2");
    CUgraphExec executable = NULL;
    CHECK(instantiate_with_log(&executable, capture(copy_x_to_y), NULL, NULL, 0));
    produce();
    replay(executable, is_fixed() ? stream_a : stream_b);
}

static void scale_as_the_device_pleases(void)
{
    float factor = 2;
    int count = COUNT;
    cudaLaunchAttribute attribute = {.id = cudaLaunchAttributeDeviceUpdatableKernelNode};
    attribute.val.deviceUpdatableKernelNode.deviceUpdatable = has_flag("updatable");
    cudaLaunchConfig_t config = {{1, 1, 1}, {COUNT, 1, 1}, 0, stream_c, &attribute, 1};
    CHECK(cudaLaunchKernelExC(&config, scale_kernel(), (void *[]){&x, &y, &factor, &count}));
}

SCENARIO(device_may_update_a_node)
{
    cudaGraphExec_t executable = capture_executable(scale_as_the_device_pleases);
    replay(executable, stream_a);
    EXPECT(first_of(y) == 2);
}

/* The kernel writes z, and the event is recorded by its launch. */
static cudaEvent_t launch_with_event(cudaLaunchAttributeID kind, cudaStream_t stream)
{
    cudaEvent_t event = NULL;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaLaunchAttribute attribute = {.id = kind};
    if (kind == cudaLaunchAttributeProgrammaticEvent) {
        attribute.val.programmaticEvent.event = event;
    } else {
        attribute.val.launchCompletionEvent.event = event;
    }
    float factor = 2;
    int count = COUNT;
    cudaLaunchConfig_t config = {{1, 1, 1}, {COUNT, 1, 1}, 0, stream, &attribute, 1};
    CHECK(cudaLaunchKernelExC(&config, scale_kernel(), (void *[]){&z, &z, &factor, &count}));
    return event;
}

static void through_launch_event(cudaLaunchAttributeID kind)
{
    produce();
    CHECK(cudaStreamWaitEvent(stream_b, launch_with_event(kind, is_fixed() ? stream_a : stream_c),
                              0));
    consume();
}

REPEATED(launch_completion_event)
{
    through_launch_event(cudaLaunchAttributeLaunchCompletionEvent);
}

REPEATED(programmatic_event)
{
    through_launch_event(cudaLaunchAttributeProgrammaticEvent);
}

static void wait_for_word(cudaStream_t stream)
{
    void *word = new_buffer(sizeof(uint32_t));
    CHECK(cuStreamWriteValue32(stream, (CUdeviceptr)word, 1, 0));
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)word, 1, CU_STREAM_WAIT_VALUE_EQ));
}

REPEATED(both_behind_a_word)
{
    wait_for_word(stream_c);
    wait_for(stream_a, stream_c);
    wait_for(stream_b, stream_c);
    produce();
    wait_if_fixed(stream_b, stream_a);
    consume();
}

REPEATED(one_behind_a_word)
{
    produce();
    wait_for_word(stream_c);
    wait_for(stream_b, stream_c);
    wait_if_fixed(stream_b, stream_a);
    consume();
}
