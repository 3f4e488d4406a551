/* What gives way when a job has very many streams, events or communicators. */
#include "common/base/heap.h"
#include "common/results/coverage.h"
#include "reducers/collectives/collective_calls.h"
#include "reducers/order/cuda_events.h"
#include "reducers/order/order.h"
#include "tests/unit/fixture.h"

enum {
    ARENA = 0x10000,
    SIZE = 64,
    BUFFERS = 16,
    STREAMS = 3000,
    RANDOM_OPS = 6000,
    COMMUNICATORS = 20000,
    MOST_WAITING_COMMUNICATORS = 15000
};

static struct stream *streams[STREAMS];

static void make_streams(void)
{
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = new_stream(STREAM_NON_BLOCKING);
    }
}

static void write_buffer(struct stream *stream, uint64_t buffer)
{
    struct op op = op_on(stream, "write");
    op_add_exact(&op, view_of_bytes(ARENA + buffer * SIZE, SIZE), DTYPE_F16, WRITES);
    order_check(&op);
    heap_free(op.accesses);
}

static uint64_t count_of(enum counter counter)
{
    return coverage_now().counts[counter];
}

START_TEST(writers_that_wait_for_each_other_never_race)
{
    uint64_t last_events[BUFFERS] = {0};
    make_streams();
    for (uint64_t event = 1; event <= RANDOM_OPS; event++) {
        struct stream *stream = streams[random_below(STREAMS)];
        uint64_t buffer = random_below(BUFFERS);
        event_wait(last_events[buffer], stream, WAIT_OF_JOB);
        write_buffer(stream, buffer);
        event_record(event, stream);
        last_events[buffer] = event;
    }
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_gt(count_of(MISSED_STREAMS), 0);
    ck_assert_uint_gt(count_of(MISSED_EVENTS), 0);
}
END_TEST

START_TEST(late_streams_in_different_lanes_still_race)
{
    make_streams();
    write_buffer(streams[STREAMS - 1], 0);
    write_buffer(streams[STREAMS - 2], 0);
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 1);
}
END_TEST

START_TEST(an_unseen_wait_in_a_shared_lane_makes_no_race)
{
    make_streams();
    stream_wait_for_unseen(streams[STREAMS - 1]);
    write_buffer(streams[STREAMS - 1], 0);
    write_buffer(streams[0], 0);
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_eq(count_of(MISSED_PAIRS), 1);
}
END_TEST

START_TEST(ended_communicators_do_not_pile_up_behind_a_stalled_log)
{
    const uintptr_t lasting = 1;
    const uintptr_t brief = 2;
    communicator_add(lasting, 0);
    const struct communicator *place_of_walk = communicators_first();
    for (size_t i = 0; i < COMMUNICATORS; i++) {
        communicator_add(brief, 0);
        communicator_end(brief);
    }
    communicator_end(lasting);
    size_t waiting = 0;
    const struct communicator *each = communicators_first();
    for (; each->next != NULL; each = each->next) {
        waiting++;
    }
    ck_assert_ptr_eq(each, place_of_walk);
    ck_assert_uint_lt(waiting, MOST_WAITING_COMMUNICATORS);
    ck_assert_uint_eq(waiting + count_of(MISSED_RECORDS), COMMUNICATORS);
}
END_TEST

RUN_TESTS("scale", writers_that_wait_for_each_other_never_race,
          late_streams_in_different_lanes_still_race, an_unseen_wait_in_a_shared_lane_makes_no_race,
          ended_communicators_do_not_pile_up_behind_a_stalled_log)
