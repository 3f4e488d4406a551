/* Replays of captured graphs: their races, their bad values and their freed buffers. */
#include <float.h>
#include <math.h>

#include "common/guard.h"
#include "tests/scenarios/capture.h"

enum {
    BAD_REPLAY = 3,
    REPLAYS_IN_FLIGHT = 8,
    VERY_MANY_REPLAYS = 100,
    LARGE_COUNT = 12000,
    BAD_INDEX = 11111
};

static void double_x_into_y(void)
{
    launch_scale(x, y, 2, COUNT, stream_c);
}

static void pass_x_to_z(void)
{
    copy(y, x, BYTES, stream_c);
    copy(z, y, BYTES, stream_c);
}

REPEATED(input_filled_during_replay)
{
    cudaGraphExec_t executable = capture_executable(pass_x_to_z);
    copy(x, pinned, BYTES, stream_b);
    wait_if_fixed(stream_a, stream_b);
    replay(executable, stream_a);
}

REPEATED(output_read_during_replay)
{
    replay(capture_executable(pass_x_to_z), stream_a);
    wait_if_fixed(stream_b, stream_a);
    download(z, BYTES, stream_b);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* A host node may tell the host of the work before it, and of no other. */
static void call_host_and_copy(void)
{
    copy(y, x, BYTES, stream_c);
    if (!is_fixed()) {
        CHECK(cudaLaunchHostFunc(stream_c, do_nothing, NULL));
    }
    copy(z, y, BYTES, stream_c);
    if (is_fixed()) {
        CHECK(cudaLaunchHostFunc(stream_c, do_nothing, NULL));
    }
}

REPEATED(output_written_after_a_host_node)
{
    replay(capture_executable(call_host_and_copy), stream_a);
    download(z, BYTES, stream_b);
}

static void branch_out(void)
{
    wait_for(stream_b, stream_c);
    copy(y, x, BYTES, stream_c);
    wait_if_fixed(stream_b, stream_c);
    copy(z, y, BYTES, stream_b);
    wait_for(stream_c, stream_b);
}

REPEATED(branches_race)
{
    replay(capture_executable(branch_out), stream_a);
}

static void copy_on_the_side(void)
{
    copy(z, x, BYTES, stream_b);
}

/* The side branch comes from another thread, and each branch feeds the join. */
static void fork_and_join(void)
{
    CHECK(cudaMemsetAsync(x, 0, BYTES, stream_c));
    wait_for(stream_b, stream_c);
    run_in_thread(copy_on_the_side);
    launch_fill(y, is_fixed() ? 1 : 0, COUNT, stream_c);
    wait_for(stream_c, stream_b);
    launch_divide(z, y, x, COUNT, stream_c);
}

SCENARIO(nan_born_at_a_join)
{
    cudaGraph_t graph = capture(fork_and_join);
    replay(instantiate(graph), stream_a);
    wait_for(stream_b, stream_a);
    copy(z, y, BYTES, stream_b);
    EXPECT(isnan(first_of(x)) == !is_fixed());
    EXPECT(node_count(graph) == 4);
}

SCENARIO(one_graph_on_two_streams)
{
    cudaGraphExec_t executable = capture_executable(pass_x_to_z);
    replay(executable, stream_b);
    replay(executable, stream_a);
    EXPECT(first_of(z) == 1);
}

SCENARIO(captured_but_never_run)
{
    set_up();
    copy(x, pinned, BYTES, stream_b);
    capture_executable(pass_x_to_z);
    copy(y, pinned, BYTES, stream_b);
    EXPECT(first_of(z) == 1);
}

static void divide_x_by_itself(void)
{
    CHECK(cudaMemsetAsync(y, 0, BYTES, stream_c));
    launch_divide(x, x, y, COUNT, stream_c);
    copy(pinned, y, BYTES, stream_c);
}

/* Each result is overwritten before the host waits for anything. */
static void replay_with_one_zero(cudaGraphExec_t first, cudaGraphExec_t second, int replays)
{
    for (int i = 0; i < replays; i++) {
        launch_fill(x, i == BAD_REPLAY && !is_fixed() ? 0 : 1, COUNT, stream_a);
        replay(i % 2 == 0 ? first : second, stream_a);
    }
    EXPECT(first_of(y) == 1);
}

SCENARIO(nan_in_one_of_the_replays_in_flight)
{
    cudaGraphExec_t executable = capture_executable(divide_x_by_itself);
    replay_with_one_zero(executable, executable, REPLAYS_IN_FLIGHT);
}

SCENARIO(nan_in_a_graph_instantiated_twice)
{
    cudaGraph_t graph = capture(divide_x_by_itself);
    cudaGraphExec_t first = instantiate(graph);
    cudaGraphExec_t second = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    replay_with_one_zero(first, second, REPLAYS_IN_FLIGHT);
}

SCENARIO(nan_after_too_many_replays_in_flight)
{
    cudaGraphExec_t executable = capture_executable(divide_x_by_itself);
    for (int i = 0; i < VERY_MANY_REPLAYS; i++) {
        replay(executable, stream_a);
    }
    CHECK(cudaStreamSynchronize(stream_a));
    replay_with_one_zero(executable, executable, REPLAYS_IN_FLIGHT);
}

/* The legacy stream cannot be used while a blocking stream is being captured. */
SCENARIO(nan_after_a_refused_launch)
{
    cudaGraphExec_t executable = capture_executable(divide_x_by_itself);
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    cudaGraph_t spoilt = NULL;
    CHECK(cudaStreamBeginCapture(blocking, cudaStreamCaptureModeGlobal));
    EXPECT(cudaGraphLaunch(executable, cudaStreamLegacy) == cudaErrorStreamCaptureImplicit);
    EXPECT(cudaStreamEndCapture(blocking, &spoilt) == cudaErrorStreamCaptureInvalidated);
    replay_with_one_zero(executable, executable, REPLAYS_IN_FLIGHT);
}

/* The second graph must not take over the first one's scans while those are pending. */
SCENARIO(nan_in_a_graph_destroyed_in_flight)
{
    cudaGraphExec_t doomed = capture_executable(divide_x_by_itself);
    launch_fill(x, is_fixed() ? 1 : 0, COUNT, stream_a);
    replay(doomed, stream_a);
    CHECK(cudaGraphExecDestroy(doomed));
    launch_fill(x, 1, COUNT, stream_a);
    replay(capture_executable(double_x_into_y), stream_a);
    EXPECT(first_of(y) == 2);
}

static float *large_input;
static float *large_output;

static void add_and_check(void)
{
    launch_add(large_input, large_input, large_output, LARGE_COUNT, stream_c);
    guard_check(large_output, LARGE_COUNT, GUARD_FLOAT32, stream_c, "sums");
}

/* Large enough for a scan to take several blocks. */
SCENARIO(overflow_in_a_captured_check)
{
    set_up();
    large_input = new_buffer(LARGE_COUNT * sizeof(float));
    large_output = new_buffer(LARGE_COUNT * sizeof(float));
    cudaGraphExec_t executable = capture_executable(add_and_check);
    launch_fill(large_input, 1, LARGE_COUNT, stream_a);
    launch_fill(large_input + BAD_INDEX, is_fixed() ? 1 : FLT_MAX, 1, stream_a);
    replay(executable, stream_a);
    CHECK(cudaStreamSynchronize(stream_a));
}

static void free_input(void)
{
    CHECK(cudaFree(x));
}

SCENARIO(input_freed_before_replay)
{
    cudaGraphExec_t executable = capture_executable(pass_x_to_z);
    replay(executable, stream_a);
    EXPECT(first_of(z) == 1);
    if (!is_fixed()) {
        free_input();
    }
    replay(executable, stream_a);
    cudaStreamSynchronize(stream_a); /* it may fault */
}
