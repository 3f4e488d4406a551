/* Many views in one launch or one graph node, and contents of which nothing is ordinary. */
#include <stdlib.h>

#include "common/loader/driver.h"
#include "tests/scan/fixture.h"

enum {
    SAMPLE_BYTES = 96 << 10,
    MAX_OFFSET = 2 * SCAN_VECTOR_BYTES,
    MAX_SIZE_LOG2 = 16, /* of bytes: several blocks */
    MAX_RUN_LOG2 = 12,
    MAX_AXIS_COUNT = 4,
    ROUNDS = 30,
    POSTED_VIEWS = 12,
    GATES = 2,
    GATE_VALUES = 3,
};

static const size_t ENTRY_COUNTS[] = {2, SCAN_FEW_ENTRIES, SCAN_FEW_ENTRIES + 1, SCAN_MANY_ENTRIES};

/* Repeated, these give zeros, subnormals, infs, NaNs and the largest values of every format. */
static const unsigned char TELLING_BYTES[] = {0,    0,    0,    1,    0x7b, 0x7c, 0x7f,
                                              0x7f, 0x80, 0x80, 0xf0, 0xfc, 0xff};

static uint64_t random_below(uint64_t limit)
{
    return (uint64_t)lrand48() % limit;
}

static struct sample telling_sample(void)
{
    struct sample sample = sample_create(&FORMATS[0], SAMPLE_BYTES);
    for (size_t i = 0; i < sample.size; i++) {
        sample.bytes[i] = TELLING_BYTES[random_below(COUNT_OF(TELLING_BYTES))];
    }
    sample_upload(&sample);
    return sample;
}

/* Runs are of every length, so that a team is anything from one thread to the whole grid. */
static struct view random_view(const struct format *format, uint32_t max_rank)
{
    for (;;) {
        uint32_t rank = (uint32_t)random_below(max_rank + 1);
        uint64_t limit = 2ULL << random_below(rank == 0 ? MAX_SIZE_LOG2 : MAX_RUN_LOG2);
        struct view view = {
            .base = random_below(MAX_OFFSET) * format->size,
            .run = (1 + random_below(limit) / format->size) * format->size,
            .rank = rank,
        };
        uint64_t span = view.run;
        for (uint32_t axis = 0; axis < rank; axis++) {
            uint64_t stride = span + random_below(MAX_OFFSET) * format->size;
            uint64_t count = 2 + random_below(MAX_AXIS_COUNT - 1);
            view.axes[axis] = (struct axis){count, (int64_t)stride};
            span += (count - 1) * stride;
        }
        if (view_range(&view).end <= SAMPLE_BYTES) {
            return view;
        }
    }
}

struct batch {
    struct sample sample;
    struct view views[SCAN_MANY_ENTRIES];
    struct scan_request requests[SCAN_MANY_ENTRIES];
    size_t count;
};

static size_t add_view(struct batch *batch, uint32_t max_rank)
{
    const struct format *format = &FORMATS[random_below(FORMAT_COUNT)];
    struct view *view = &batch->views[batch->count];
    struct scan_request *request = &batch->requests[batch->count++];
    *view = random_view(format, max_rank);
    view->base += batch->sample.address;
    *request = (struct scan_request){.view = view, .dtype = format->dtype};
    ck_assert(scanner_take_slot(gpu.scanner, &request->ticket));
    return batch_entries_for(view);
}

static void expect_all(struct batch *batch)
{
    OK(gpu.cuCtxSynchronize());
    for (size_t i = 0; i < batch->count; i++) {
        struct view view = batch->views[i];
        view.base -= batch->sample.address;
        batch->sample.format = format_for(batch->requests[i].dtype);
        expect_reference(&batch->sample, view, take_result(batch->requests[i].ticket));
    }
    sample_destroy(&batch->sample);
}

static void check_batch(size_t entries, uint32_t max_rank)
{
    struct batch batch = {.sample = telling_sample()};
    while (entries > 0) {
        entries -= add_view(&batch, (uint32_t)min_u64(max_rank, entries - 1));
    }
    ck_assert(scanner_launch_all(gpu.scanner, gpu.streams[0], batch.requests, batch.count));
    expect_all(&batch);
}

START_TEST(ranges_of_mixed_types_in_one_launch)
{
    srand48(_i);
    check_batch(ENTRY_COUNTS[_i], 0);
}
END_TEST

START_TEST(strided_views_of_mixed_types_in_one_launch)
{
    srand48(_i);
    check_batch(ENTRY_COUNTS[_i], VIEW_MAX_RANK);
}
END_TEST

/* The second of two gates is the largest finite number, an inf or a NaN, in each format. */
START_TEST(views_behind_gates_are_read_only_if_one_is_bad)
{
    srand48(_i);
    const struct format *format = &FORMATS[_i / GATE_VALUES];
    const struct float_format *limits = float_format_of(format->dtype);
    const uint64_t values[GATE_VALUES] = {limits->first_nonfinite - 1, limits->first_nonfinite,
                                          limits->first_nan};
    struct batch batch = {.sample = telling_sample()};
    while (batch.count < GATES + POSTED_VIEWS) {
        add_view(&batch, 0);
    }
    batch.sample.format = format;
    for (size_t i = 0; i < GATES; i++) {
        sample_set(&batch.sample, i * format->size, i == 0 ? 1 : values[_i % GATE_VALUES]);
        batch.views[i] = view_of_bytes(batch.sample.address + i * format->size, format->size);
        batch.requests[i].dtype = format->dtype;
    }
    sample_upload(&batch.sample);
    ck_assert(
        scanner_launch_gated(gpu.scanner, gpu.streams[0], batch.requests, batch.count, GATES));
    OK(gpu.cuCtxSynchronize());
    while (_i % GATE_VALUES == 0 && batch.count > GATES) {
        struct scan_ticket ticket = batch.requests[--batch.count].ticket;
        ck_assert(!scanner_read(gpu.scanner, ticket, &(struct scan_result){0}));
        scanner_return_slot(gpu.scanner, ticket);
    }
    expect_all(&batch);
}
END_TEST

START_TEST(views_of_mixed_types_in_one_graph_node)
{
    if (!driver_can_follow_graphs()) {
        return;
    }
    srand48(0);
    struct board *board = scanner_board(gpu.scanner);
    struct channel *channel = board_take_channel(board);
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    OK(gpu.cuGraphCreate(&graph, 0));
    void *counter = scanner_add_counter_node(gpu.scanner, graph, channel);
    struct scan_node_spec spec = {0, SAMPLE_BYTES, &counter, 1};
    ck_assert_ptr_nonnull(scanner_add_scan_node(gpu.scanner, graph, channel, spec));
    OK(gpu.cuGraphInstantiateWithFlags(&executable, graph, 0));

    struct batch batch = {.sample = telling_sample()};
    uint64_t place = board_open_replay(board, channel, 1);
    for (size_t i = 0; i < POSTED_VIEWS; i++) {
        add_view(&batch, VIEW_MAX_RANK);
        const struct scan_request *request = &batch.requests[i];
        ck_assert(scanner_post(gpu.scanner, place, request->view, request->dtype, request->ticket));
    }
    OK(gpu.cuGraphLaunch(executable, gpu.streams[0]));
    expect_all(&batch);
}
END_TEST

START_TEST(special_values_throughout)
{
    srand48(_i);
    struct sample sample = telling_sample();
    sample.format = &FORMATS[_i];
    for (int round = 0; round < ROUNDS; round++) {
        check_scan(&sample, random_view(sample.format, round % 2));
    }
    sample_destroy(&sample);
}
END_TEST

START_TEST(a_full_batch_on_a_large_device_has_a_block_for_every_job)
{
    const unsigned max_blocks = 1000;
    const struct view gigabyte = view_of_bytes(0, 1 << 30);
    struct scan_request requests[SCAN_MANY_ENTRIES];
    struct scan_many batch;
    for (size_t i = 0; i < SCAN_MANY_ENTRIES; i++) {
        requests[i] = (struct scan_request){.view = &gigabyte, .dtype = DTYPE_F32};
    }
    batch_fill(&batch, requests, SCAN_MANY_ENTRIES);
    struct scan_grid grid = batch_share_blocks(&batch, requests, max_blocks);
    for (size_t i = 0; i < SCAN_MANY_ENTRIES; i++) {
        ck_assert_uint_eq(batch.entries[i].job.end_block,
                          (i + 1) * (UINT16_MAX / SCAN_MANY_ENTRIES));
    }
    ck_assert_uint_eq(grid.blocks, batch.entries[SCAN_MANY_ENTRIES - 1].job.end_block);
}
END_TEST

void add_batch_tests(Suite *suite)
{
    TCase *tests = add_gpu_case(suite, "batches");
    tcase_add_loop_test(tests, ranges_of_mixed_types_in_one_launch, 0, COUNT_OF(ENTRY_COUNTS));
    tcase_add_loop_test(tests, strided_views_of_mixed_types_in_one_launch, 0,
                        COUNT_OF(ENTRY_COUNTS));
    tcase_add_loop_test(tests, views_behind_gates_are_read_only_if_one_is_bad, 0,
                        FORMAT_COUNT * GATE_VALUES);
    tcase_add_test(tests, views_of_mixed_types_in_one_graph_node);
    tcase_add_loop_test(tests, special_values_throughout, 0, FORMAT_COUNT);
    tcase_add_test(tests, a_full_batch_on_a_large_device_has_a_block_for_every_job);
}
