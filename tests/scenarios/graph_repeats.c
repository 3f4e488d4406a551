/* Graphs that have been replayed many times, and so take watch mode's short cut, before a fault. */
#include <math.h>

#include "common/guard.h"
#include "tests/scenarios/capture.h"

enum {
    HEALTHY_REPLAYS = 99,
    REPLAYS_IN_FLIGHT = 8,
    LONG_CHAIN = 200
};

static float *spare;

static void read_input(void)
{
    copy(y, x, BYTES, stream_c);
}

static void write_output(void)
{
    copy(z, y, BYTES, stream_c);
}

static void pass_on(void)
{
    read_input();
    write_output();
}

/* Another stream has work of its own all along, as a data loader's has. */
static cudaGraphExec_t settle(void (*work)(void))
{
    set_up();
    spare = new_buffer(BYTES);
    cudaGraphExec_t executable = capture_executable(work);
    for (int i = 0; i < HEALTHY_REPLAYS; i++) {
        if (has_flag("busy")) {
            copy(spare, pinned, BYTES, stream_b);
        }
        replay(executable, stream_a);
        if (i % REPLAYS_IN_FLIGHT == 0) {
            CHECK(cudaStreamSynchronize(stream_a));
        }
    }
    CHECK(cudaDeviceSynchronize());
    return executable;
}

static void fill_input(void)
{
    copy(x, pinned, BYTES, stream_b);
}

SCENARIO(late_input_filled_before)
{
    cudaGraphExec_t executable = settle(pass_on);
    fill_input();
    wait_if_fixed(stream_a, stream_b);
    replay(executable, stream_a);
}

SCENARIO(late_input_filled_after)
{
    cudaGraphExec_t executable = settle(pass_on);
    replay(executable, stream_a);
    wait_if_fixed(stream_b, stream_a);
    fill_input();
}

static void read_output(void)
{
    wait_if_fixed(stream_b, stream_a);
    download(z, BYTES, stream_b);
}

SCENARIO(late_output_read)
{
    cudaGraphExec_t executable = settle(pass_on);
    replay(executable, stream_a);
    read_output();
}

SCENARIO(late_output_read_after_the_wrong_replay)
{
    cudaGraphExec_t executable = settle(pass_on);
    replay(executable, stream_a);
    wait_for(stream_b, stream_a);
    replay(executable, stream_a);
    read_output();
}

SCENARIO(late_output_read_once_the_graph_is_gone)
{
    cudaGraphExec_t executable = settle(pass_on);
    replay(executable, stream_a);
    CHECK(cudaGraphExecDestroy(executable));
    read_output();
}

static void overwrite_output(void)
{
    copy(z, spare, BYTES, stream_a);
}

/* The race is with the later write, and with that alone. */
SCENARIO(late_output_overwritten_and_read)
{
    cudaGraphExec_t executable = settle(pass_on);
    replay(executable, stream_a);
    CHECK(cudaMemsetAsync(spare, 0, BYTES, stream_a));
    overwrite_output();
    read_output();
}

static void use_output(void)
{
    copy(spare, z, BYTES, stream_c);
}

SCENARIO(late_output_read_by_another_graph)
{
    cudaGraphExec_t first = settle(pass_on);
    cudaGraphExec_t second = capture_executable(use_output);
    for (int i = 0; i < ROUNDS; i++) {
        replay(second, stream_b);
    }
    CHECK(cudaDeviceSynchronize());
    replay(first, stream_a);
    wait_if_fixed(stream_b, stream_a);
    replay(second, stream_b);
}

static void write_output_aside(void)
{
    copy(z, x, BYTES, stream_b);
}

static void fork_and_join(void)
{
    wait_for(stream_b, stream_c);
    read_input();
    write_output_aside();
    wait_for(stream_c, stream_b);
}

SCENARIO(late_output_of_a_branch_read)
{
    cudaGraphExec_t executable = settle(fork_and_join);
    replay(executable, stream_a);
    read_output();
}

static void keep_to_y(void)
{
    read_input();
    read_input();
}

SCENARIO(late_output_read_after_an_update)
{
    cudaGraphExec_t executable = settle(keep_to_y);
    cudaGraphExecUpdateResultInfo info;
    replay(executable, stream_a);
    download(z, BYTES, stream_b);
    CHECK(cudaGraphExecUpdate(executable, capture(pass_on), &info));
    replay(executable, stream_a);
    read_output();
}

static void reset_y(void)
{
    launch_scale(x, y, 1, COUNT, stream_c);
}

/* Once the graph no longer writes y, reading that is no race. */
SCENARIO(edited_after_many_replays)
{
    set_up();
    cudaGraph_t graph = capture(reset_y);
    cudaGraphExec_t executable = instantiate(graph);
    cudaGraphNode_t node = NULL;
    size_t count = 1;
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    for (int i = 0; i < HEALTHY_REPLAYS; i++) {
        replay(executable, stream_a);
    }
    CHECK(cudaGraphNodeSetEnabled(executable, node, 0));
    wait_if_fixed(stream_b, stream_a);
    replay(executable, stream_a);
    download(y, BYTES, stream_b);
}

SCENARIO(input_freed_after_many_replays)
{
    cudaGraphExec_t executable = settle(pass_on);
    CHECK(cudaFree(x));
    replay(executable, stream_a);
    cudaStreamSynchronize(stream_a); /* it may fault */
}

static void divide_in_the_middle(void)
{
    launch_divide(x, x, z, COUNT, stream_c);
}

static void scale_for_long(void)
{
    for (int i = 0; i < LONG_CHAIN / 2; i++) {
        launch_scale(i % 2 == 0 ? z : y, i % 2 == 0 ? y : z, 1, COUNT, stream_c);
    }
}

static void long_chain(void)
{
    scale_for_long();
    divide_in_the_middle();
    scale_for_long();
}

SCENARIO(late_nan_in_a_long_graph)
{
    cudaGraphExec_t executable = settle(long_chain);
    launch_fill(x, is_fixed() ? 1 : 0, COUNT, stream_a);
    replay(executable, stream_a);
    EXPECT(isnan(first_of(z)) == !is_fixed());
}

/* Watch mode would cut the second graph elsewhere, were it not bound to the first one's nodes. */
static void long_chain_with_a_check(void)
{
    scale_for_long();
    divide_in_the_middle();
    guard_check(z, COUNT, GUARD_FLOAT32, stream_c, "the quotient");
    scale_for_long();
}

SCENARIO(long_graph_is_updated)
{
    cudaGraphExec_t executable = settle(long_chain);
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(executable, capture(long_chain_with_a_check), &info));
    replay(executable, stream_a);
    EXPECT(first_of(z) == 1);
}

static void divide_and_scale(void)
{
    launch_divide(x, x, y, COUNT, stream_c);
    launch_scale(y, z, 2, COUNT, stream_c);
    guard_check(z, COUNT, GUARD_FLOAT32, stream_c, "the result");
}

SCENARIO(nan_strikes_twice)
{
    cudaGraphExec_t executable = settle(divide_and_scale);
    for (int i = 0; i < ROUNDS; i++) {
        bool is_healthy = i == 1;
        launch_fill(x, is_healthy ? 1 : 0, COUNT, stream_a);
        replay(executable, stream_a);
        EXPECT(isnan(first_of(z)) == !is_healthy);
    }
}
