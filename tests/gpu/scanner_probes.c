/* What the scanner assumes of the driver. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/loader/driver.h"
#include "reducers/scan/scanner.h"
#include "tests/gpu/device.h"

enum {
    NAN_BYTE = 0xff, /* repeated, it is a NaN in every format */
    LANDING_MILLISECONDS = 2000,
};

static const enum dtype ONE_OF_EACH_WIDTH[] = {DTYPE_F8_E5M2, DTYPE_F16, DTYPE_F32, DTYPE_F64};

struct bench {
    CUcontext context;
    CUstream stream;
    CUdeviceptr nans;
    struct scanner *scanner;
};

static struct bench set_up(void)
{
    struct bench bench = {.context = start_device(0)};
    bench.stream = new_stream();
    bench.nans = new_buffer(NAN_BYTE);
    REQUIRE(driver_is_loaded(), "the guard does not find the driver");
    return bench;
}

static void open_scanner(struct bench *bench)
{
    bench->scanner = scanner_open(bench->context);
    REQUIRE(bench->scanner != NULL, "the scanner could not be set up");
}

static struct scan_ticket start_scan(const struct bench *bench, enum dtype dtype)
{
    struct scan_ticket ticket;
    struct view view = view_of_bytes(bench->nans, BUFFER_BYTES);
    REQUIRE(scanner_take_slot(bench->scanner, &ticket) &&
                scanner_launch(bench->scanner, bench->stream, &view, dtype, ticket),
            "a scan could not be launched");
    return ticket;
}

/* Makes no CUDA call. */
static void expect_to_land(const struct bench *bench, struct scan_ticket ticket, enum dtype dtype)
{
    struct scan_result result;
    for (int waited = 0; !scanner_read(bench->scanner, ticket, &result); waited++) {
        REQUIRE(waited < LANDING_MILLISECONDS, "no result landed in %d ms", waited);
        sleep_milliseconds(1);
    }
    REQUIRE(result.nan_count == BUFFER_BYTES / float_format_of(dtype)->size,
            "the result that landed is wrong");
}

static void scan_and_expect_to_land(const struct bench *bench)
{
    expect_to_land(bench, start_scan(bench, DTYPE_F32), DTYPE_F32);
}

static void results_land_with_no_cuda_call(void)
{
    struct bench bench = set_up();
    open_scanner(&bench);
    scan_and_expect_to_land(&bench);
}

static void the_ring_outlives_a_reset(void)
{
    struct bench bench = set_up();
    open_scanner(&bench);
    struct scan_ticket ticket = start_scan(&bench, DTYPE_F32);
    OK(cuCtxSynchronize());
    OK(cuDevicePrimaryCtxReset(0));
    expect_to_land(&bench, ticket, DTYPE_F32);

    struct bench fresh = set_up();
    open_scanner(&fresh);
    scan_and_expect_to_land(&fresh);
}

static void the_ring_outlives_a_fork(void)
{
    struct bench bench = set_up();
    open_scanner(&bench);
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child, "fork failed");
    scan_and_expect_to_land(&bench);
}

/* The busy stream stands for an NCCL kernel that waits for another rank. */
static void a_first_scan_does_not_wait_for_a_busy_stream(void)
{
    struct bench bench = set_up();
    open_scanner(&bench);
    struct gate *gate = close_gate(new_stream(), LONG_HOLD_MILLISECONDS);
    for (size_t i = 0; i < COUNT_OF(ONE_OF_EACH_WIDTH); i++) {
        enum dtype dtype = ONE_OF_EACH_WIDTH[i];
        expect_to_land(&bench, start_scan(&bench, dtype), dtype);
        REQUIRE(!gate_is_open(gate), "the first %s scan waited", float_format_of(dtype)->name);
    }
    open_gate(gate);
    OK(cuCtxSynchronize());
}

/* The strictest capture: in global mode, on a stream that the legacy stream waits for. */
static CUstream begin_capture(const struct bench *bench)
{
    CUstream captured = NULL;
    OK(cuStreamCreate(&captured, CU_STREAM_DEFAULT));
    OK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD8Async(bench->nans, NAN_BYTE, BUFFER_BYTES, captured));
    return captured;
}

static void expect_undisturbed(CUstream captured)
{
    CUgraph graph = NULL;
    size_t nodes = 0;
    OK(cuStreamEndCapture(captured, &graph));
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    REQUIRE(nodes == 1, "the graph has %zu nodes, not 1", nodes);
}

static void queries_do_not_disturb_a_capture(void)
{
    struct bench bench = set_up();
    CUstream captured = begin_capture(&bench);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult of_legacy = cuStreamIsCapturing(CU_STREAM_LEGACY, &status);
    OK(cuStreamIsCapturing(bench.stream, &status));
    REQUIRE(status == CU_STREAM_CAPTURE_STATUS_NONE, "an idle stream has status %d", status);

    unsigned long long id = 0;
    unsigned answer = 0;
    void *answers[] = {&answer};
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    OK(cuStreamGetId(bench.stream, &id));
    OK(cuStreamGetFlags(bench.stream, &answer));
    OK(cuStreamGetCtx(bench.stream, &bench.context));
    OK(cuCtxGetId(bench.context, &id));
    OK(cuPointerGetAttributes(1, &attribute, answers, bench.nans));

    OK(cuStreamIsCapturing(captured, &status));
    REQUIRE(status == CU_STREAM_CAPTURE_STATUS_ACTIVE, "the capture has status %d", status);
    expect_undisturbed(captured);
    printf("asking about the legacy stream gives %d\n", of_legacy);
}

static void setting_up_does_not_disturb_a_capture(void)
{
    struct bench bench = set_up();
    CUstream captured = begin_capture(&bench);
    open_scanner(&bench);
    scan_and_expect_to_land(&bench);
    expect_undisturbed(captured);
}

/* Also asks what the guard asks after each captured call. The graph has the one node. */
static CUgraph capture_one_node(const struct bench *bench, CUgraphNode *node)
{
    CUstream captured = begin_capture(bench);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph announced = NULL;
    CUgraph graph = NULL;
    const CUgraphNode *nodes = NULL;
    const CUgraphEdgeData *edge_data = NULL;
    size_t count = 0;
    OK(driver.cuStreamGetCaptureInfo_v3(captured, &status, NULL, &announced, &nodes, &edge_data,
                                        &count));
    REQUIRE(count == 1, "the stream depends on %zu nodes, not 1", count);
    *node = nodes[0];
    OK(cuStreamEndCapture(captured, &graph));
    REQUIRE(graph == announced, "the capture ended with another graph than it announced");
    return graph;
}

/* Instantiates or updates with scan nodes in the graph, and takes them out again. */
static void pass_with_scan_nodes(const struct bench *bench, const struct channel *channel,
                                 CUgraphExec *executable)
{
    CUgraphNode own = NULL;
    CUgraph graph = capture_one_node(bench, &own);
    CUgraphNode counter = scanner_add_counter_node(bench->scanner, graph, channel);
    struct scan_node_spec spec = {
        .bytes = BUFFER_BYTES, .dependencies = &own, .dependency_count = 1};
    CUgraphNode scan = scanner_add_scan_node(bench->scanner, graph, channel, spec);
    REQUIRE(counter != NULL && scan != NULL, "a scan node could not be added");
    OK(driver.cuGraphAddDependencies_v2(graph, &counter, &own, NULL, 1));
    CUgraphExecUpdateResultInfo info;
    OK(*executable == NULL ? cuGraphInstantiate(executable, graph, 0)
                           : cuGraphExecUpdate(*executable, graph, &info));
    OK(cuGraphDestroyNode(scan));
    OK(cuGraphDestroyNode(counter));
}

static void scans_run_in_replays_after_their_nodes_have_left_the_graph(void)
{
    struct bench bench = set_up();
    REQUIRE(driver_can_follow_graphs(), "the driver is older than CUDA 12.4");
    open_scanner(&bench);
    struct board *board = scanner_board(bench.scanner);
    struct channel *channel = board_take_channel(board);
    struct view view = view_of_bytes(bench.nans, BUFFER_BYTES);
    CUgraphExec executable = NULL;
    for (size_t i = 0; i < COUNT_OF(ONE_OF_EACH_WIDTH); i++) {
        pass_with_scan_nodes(&bench, channel, &executable);
        struct scan_ticket ticket;
        uint64_t place = board_open_replay(board, channel, 1);
        REQUIRE(scanner_take_slot(bench.scanner, &ticket) &&
                    scanner_post(bench.scanner, place, &view, ONE_OF_EACH_WIDTH[i], ticket),
                "a scan could not be posted");
        OK(cuGraphLaunch(executable, bench.stream));
        OK(cuStreamSynchronize(bench.stream));
        expect_to_land(&bench, ticket, ONE_OF_EACH_WIDTH[i]);
    }
}

const struct probe PROBES[] = {
    PROBE(results_land_with_no_cuda_call),
    PROBE(the_ring_outlives_a_reset),
    PROBE(the_ring_outlives_a_fork),
    PROBE(a_first_scan_does_not_wait_for_a_busy_stream),
    PROBE(queries_do_not_disturb_a_capture),
    PROBE(setting_up_does_not_disturb_a_capture),
    PROBE(scans_run_in_replays_after_their_nodes_have_left_the_graph),
    {NULL, NULL},
};
