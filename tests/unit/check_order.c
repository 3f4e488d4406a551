/* The order reducer on lists of ops. */
#include "common/results/coverage.h"
#include "reducers/memory/memory.h"
#include "reducers/order/cuda_events.h"
#include "reducers/order/order.h"
#include "reducers/order/queries.h"
#include "tests/unit/fixture.h"

enum {
    BUFFER = 0x10000,
    SIZE = 1024,
    ROWS = 4,
    COLUMN_BYTES = 16,
    LONGER_THAN_THE_BACKLOG = 20000,
    EVENT = 1
};

static void touch(struct stream *stream, const char *name, struct access access)
{
    struct op op = op_on(stream, name);
    op_add(&op, access);
    order_check(&op);
}

static struct access whole(enum direction direction)
{
    return (struct access){.view = view_of_bytes(BUFFER, SIZE), .direction = direction};
}

static void wait_for(struct stream *waiter, struct stream *producer)
{
    event_record(EVENT, producer);
    event_wait(EVENT, waiter, WAIT_OF_JOB);
}

static void host_wait(struct stream *stream, enum ordering ordering)
{
    struct clock work = {0};
    note_work_of_stream(stream, &work);
    host_pass(&work, ordering);
    clock_free(&work);
}

static void new_block(void)
{
    memory_add((struct range){BUFFER, BUFFER + SIZE}, MEMORY_BLOCK, NULL, NULL);
}

START_TEST(a_repeated_race_is_one_finding_that_names_the_wrong_wait)
{
    struct stream *producer = new_stream(STREAM_NON_BLOCKING);
    struct stream *bystander = new_stream(STREAM_NON_BLOCKING);
    struct stream *consumer = new_stream(STREAM_NON_BLOCKING);
    for (int step = 0; step < 3; step++) {
        touch(producer, "produce", whole(WRITES));
        wait_for(consumer, bystander);
        touch(consumer, "consume", whole(READS));
        host_wait(producer, ORDERED);
        host_wait(consumer, ORDERED);
    }
    const struct finding *finding = only_finding_of(SEVERITY_ERROR);
    ck_assert_str_eq(finding->kind, "read-before-write");
    ck_assert_uint_eq(finding_counts[0], 3);
    ck_assert_str_eq(finding->accesses[1].detail, "which last waited for stream 2");
    ck_assert_str_eq(finding->advice,
                     "Nothing orders the write before the read. Make stream 3 "
                     "(or stream 2, ahead of it) wait for stream 1 after the write.");
}
END_TEST

START_TEST(the_jobs_query_leaves_only_a_note_on_a_live_tensor)
{
    struct stream *first = new_stream(STREAM_NON_BLOCKING);
    new_block();
    touch(first, "write", whole(WRITES));
    host_wait(first, ORDERED_BY_LUCK);
    touch(new_stream(STREAM_NON_BLOCKING), "read", whole(READS));
    ck_assert_str_eq(only_finding_of(SEVERITY_NOTE)->kind, "ordered-by-query");
    ck_assert_uint_eq(finding_total, 1);
    ck_assert_uint_eq(coverage_now().counts[MISSED_QUERIED_PAIRS], 1);
}
END_TEST

/* The job polls until the use is over, having freed the tensor already. */
START_TEST(a_polling_loop_leaves_only_a_note_on_a_freed_tensor)
{
    struct stream *first = new_stream(STREAM_NON_BLOCKING);
    new_block();
    touch(first, "use", whole(READS));
    const struct buffer *block = memory_block_at(BUFFER);
    order_note_block_free(block->node.range, block->serial, op_on(first, "free").site);
    queries_note_question();
    queries_note_answer(queries_note_question(), &first->clock);
    host_wait(first, ORDERED_BY_LUCK);
    new_block();
    touch(new_stream(STREAM_NON_BLOCKING), "reuse", whole(WRITES));
    ck_assert_str_eq(only_finding_of(SEVERITY_NOTE)->kind, "ordered-by-query");
    ck_assert_uint_eq(finding_total, 1);
}
END_TEST

START_TEST(an_allocators_query_orders_only_the_reuse_of_a_block)
{
    struct stream *first = new_stream(STREAM_NON_BLOCKING);
    struct stream *second = new_stream(STREAM_NON_BLOCKING);
    new_block();
    touch(first, "use", whole(READS));
    const struct buffer *block = memory_block_at(BUFFER);
    order_note_block_kept(block->node.range, block->serial, &first->clock);
    order_note_block_free(block->node.range, block->serial, op_on(first, "free").site);
    host_wait(first, ORDERED_FOR_REUSE);
    new_block();
    touch(second, "reuse", whole(WRITES));
    ck_assert_uint_eq(finding_total, 0);

    host_wait(second, ORDERED_FOR_REUSE);
    touch(first, "read", whole(READS));
    ck_assert_str_eq(only_finding_of(SEVERITY_ERROR)->kind, "read-before-write");
}
END_TEST

START_TEST(a_freed_block_keeps_its_pending_accesses)
{
    new_block();
    touch(new_stream(STREAM_NON_BLOCKING), "use", whole(READS));
    new_block();
    touch(new_stream(STREAM_NON_BLOCKING), "reuse", whole(WRITES));
    ck_assert_str_eq(only_finding_of(SEVERITY_ERROR)->kind, "block-reuse");
}
END_TEST

static struct access column(uint64_t offset, enum direction direction)
{
    const struct axis rows = {ROWS, SIZE / ROWS};
    struct view view = view_of_rows(BUFFER + offset, COLUMN_BYTES, rows, (struct axis){1, 0});
    return (struct access){.view = view, .direction = direction};
}

/* Its ops are put off, with or without the backlog filling up. The host passes only the first. */
START_TEST(a_stream_that_ran_alone_is_checked_once_another_joins)
{
    static const int LENGTHS[] = {1, LONGER_THAN_THE_BACKLOG};
    struct stream *alone = new_stream(STREAM_NON_BLOCKING);
    struct stream *other = new_stream(STREAM_NON_BLOCKING);
    struct clock early = {0};
    touch(alone, "passed", column(0, WRITES));
    note_work_of_stream(alone, &early);
    touch(alone, "pending", column(COLUMN_BYTES, WRITES));
    host_pass(&early, ORDERED);
    clock_free(&early);
    for (int round = 0; round < (int)COUNT_OF(LENGTHS); round++) {
        for (int i = 0; i < LENGTHS[round]; i++) {
            touch(alone, "elsewhere",
                  (struct access){.view = view_of_bytes(0, 1), .direction = READS});
        }
        touch(other, "harmless", column(0, READS));
        ck_assert_uint_eq(finding_counts[0], round);
        touch(other, "early", column(COLUMN_BYTES, READS));
        ck_assert_str_eq(only_finding_of(SEVERITY_ERROR)->accesses[0].op, "pending");
        ck_assert_uint_eq(finding_counts[0], round + 1);
        wait_for(alone, other);
        touch(alone, "pending", column(COLUMN_BYTES, WRITES));
    }
}
END_TEST

START_TEST(a_free_is_told_of_although_the_blocks_accesses_were_put_off)
{
    const struct site *site = site_create(&(struct frame){.text = "job.py:1 in free"}, 1);
    new_block();
    touch(new_stream(STREAM_NON_BLOCKING), "use", whole(READS));
    const struct buffer *block = memory_block_at(BUFFER);
    order_note_block_free(block->node.range, block->serial, site);
    new_block();
    touch(new_stream(STREAM_NON_BLOCKING), "reuse", whole(WRITES));
    const struct finding *finding = only_finding_of(SEVERITY_ERROR);
    ck_assert_str_eq(finding->accesses[2].role, "freed");
    ck_assert_ptr_eq(finding->accesses[2].site, site);
}
END_TEST

START_TEST(a_guess_is_a_warning_and_an_unknown_access_is_nothing)
{
    struct access access = whole(READS);
    touch(new_stream(STREAM_NON_BLOCKING), "write", whole(WRITES));
    access.certainty = CERTAINTY_UNKNOWN;
    touch(new_stream(STREAM_NON_BLOCKING), "sniffed", access);
    ck_assert_uint_eq(finding_total, 0);
    access.certainty = CERTAINTY_LOCATED;
    touch(new_stream(STREAM_NON_BLOCKING), "guessed", access);
    ck_assert_str_eq(only_finding_of(SEVERITY_WARNING)->accesses[1].op, "guessed");
}
END_TEST

START_TEST(an_ordinary_record_makes_an_event_seen_until_a_graph_is_launched)
{
    struct stream *stream = new_stream(STREAM_NON_BLOCKING);
    event_mark_unseen(EVENT);
    ck_assert(event_is_unseen(EVENT));
    event_record(EVENT, stream);
    ck_assert(!event_is_unseen(EVENT));
    events_note_graph_launch();
    ck_assert(event_is_unseen(EVENT));
    event_record_context(EVENT, stream->context);
    ck_assert(!event_is_unseen(EVENT));
    event_mark_imported(EVENT);
    event_record(EVENT, stream);
    ck_assert(event_is_unseen(EVENT));
}

START_TEST(work_behind_an_unseen_event_is_counted_once)
{
    touch(new_stream(STREAM_NON_BLOCKING), "produce", whole(WRITES));
    event_mark_unseen(EVENT);
    for (int wait = 0; wait < 2; wait++) {
        struct clock work = {0};
        note_work_of_event(EVENT, &work);
        order_count_as_dropped(&work);
        host_pass(&work, ORDERED);
        clock_free(&work);
        ck_assert_int_eq(coverage_now().counts[MISSED_HISTORY], 1);
    }
}

START_TEST(an_unseen_wait_means_cannot_tell)
{
    struct stream *producer = new_stream(STREAM_NON_BLOCKING);
    struct stream *consumer = new_stream(STREAM_NON_BLOCKING);
    stream_wait_for_unseen(consumer);
    touch(consumer, "consume", whole(READS));
    touch(producer, "produce", whole(WRITES));
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_eq(coverage_now().counts[MISSED_PAIRS], 1);
}
END_TEST

static struct stream *new_stream_behind(struct stream *awaited)
{
    struct stream *stream = new_stream(STREAM_NON_BLOCKING);
    event_record(EVENT, awaited);
    event_wait(EVENT, stream, WAIT_OF_JOB);
    return stream;
}

static struct stream *new_stream_behind_unseen_wait(void)
{
    struct stream *waiter = new_stream(STREAM_NON_BLOCKING);
    stream_wait_for_unseen(waiter);
    return new_stream_behind(waiter);
}

START_TEST(a_pair_that_an_unseen_wait_may_order_is_counted)
{
    touch(new_stream(STREAM_NON_BLOCKING), "produce", whole(WRITES));
    touch(new_stream_behind_unseen_wait(), "consume", whole(READS));
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_eq(coverage_now().counts[MISSED_PAIRS], 1);
}

START_TEST(ops_behind_different_unseen_waits_are_counted)
{
    struct stream *first = new_stream_behind_unseen_wait();
    struct stream *second = new_stream_behind(first);
    stream_wait_for_unseen(second);
    touch(second, "consume", whole(READS));
    touch(first, "produce", whole(WRITES));
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_eq(coverage_now().counts[MISSED_PAIRS], 1);
}

START_TEST(ops_behind_the_same_unseen_wait_still_race)
{
    struct stream *first = new_stream_behind_unseen_wait();
    struct stream *second = new_stream_behind(first);
    touch(first, "produce", whole(WRITES));
    touch(second, "consume", whole(READS));
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 1);
    ck_assert_uint_eq(coverage_now().counts[MISSED_PAIRS], 0);
}

START_TEST(an_ended_unseen_wait_leaves_only_earlier_work_in_doubt)
{
    struct stream *producer = new_stream(STREAM_NON_BLOCKING);
    struct stream *consumer = new_stream_behind_unseen_wait();
    touch(producer, "produce", whole(WRITES));
    host_wait(consumer, ORDERED);
    touch(consumer, "consume", whole(READS));
    ck_assert_uint_eq(finding_total, 0);
    ck_assert_uint_eq(coverage_now().counts[MISSED_PAIRS], 1);
    touch(producer, "produce again", whole(WRITES));
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 1);
}

START_TEST(finished_streams_give_their_lanes_back)
{
    for (int i = 0; i < SIZE; i++) {
        struct stream *stream = new_stream(STREAM_NON_BLOCKING);
        touch(stream, "write", whole(WRITES));
        host_wait(stream, ORDERED);
        stream_destroy(stream);
    }
    ck_assert_ptr_null(stream_in_lane(1));
    ck_assert_uint_eq(finding_total, 0);
    touch(new_stream(STREAM_NON_BLOCKING), "write", whole(WRITES));
    touch(new_stream(STREAM_NON_BLOCKING), "read", whole(READS));
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 1);
}
END_TEST

START_TEST(a_device_sync_covers_what_a_destroyed_stream_waited_for)
{
    struct context *far = context_create(NULL, 2, 1);
    struct stream *producer = stream_create(far, STREAM_NON_BLOCKING, NULL);
    struct stream *brief = new_stream(STREAM_NON_BLOCKING);
    touch(producer, "produce", whole(WRITES));
    wait_for(brief, producer);
    stream_destroy(brief);
    struct stream *consumer = new_stream(STREAM_NON_BLOCKING);

    struct clock work = {0};
    note_work_of_context(test_context(), &work);
    host_pass(&work, ORDERED);
    clock_free(&work);
    touch(consumer, "consume", whole(READS));
    ck_assert_uint_eq(finding_total, 0);
}
END_TEST

/* Random programs, judged by which steps each step can be reached from. */
enum {
    PROGRAMS = 20000,
    STEPS = 14,
    STREAMS = 4,
    EVENTS = 2,
    CELLS = 6
};
enum step_kind {
    STEP_TOUCH,
    STEP_RECORD,
    STEP_WAIT,
    STEP_HOST_WAIT,
    STEP_KINDS
};

static const enum stream_kind KINDS[STREAMS] = {STREAM_LEGACY, STREAM_BLOCKING, STREAM_NON_BLOCKING,
                                                STREAM_NON_BLOCKING};

struct model {
    uint32_t behind_stream[STREAMS]; /* sets of steps, a bit for each */
    uint32_t behind_event[EVENTS];
    uint32_t behind_host;
    struct access accesses[STEPS];
};

static uint32_t model_action(struct model *model, size_t stream)
{
    uint32_t behind = model->behind_stream[stream] | model->behind_host;
    for (size_t other = 0; other < STREAMS; other++) {
        if ((KINDS[stream] == STREAM_LEGACY && KINDS[other] == STREAM_BLOCKING) ||
            (KINDS[stream] == STREAM_BLOCKING && KINDS[other] == STREAM_LEGACY)) {
            behind |= model->behind_stream[other];
        }
    }
    return model->behind_stream[stream] = behind;
}

static bool model_touch(struct model *model, size_t stream, int step)
{
    const struct access *now = &model->accesses[step];
    uint32_t behind = model_action(model, stream);
    bool races = false;
    for (int earlier = 0; earlier < step; earlier++) {
        const struct access *then = &model->accesses[earlier];
        races |= then->direction != 0 && !(behind >> earlier & 1) &&
                 (then->direction | now->direction) & WRITES &&
                 range_overlaps(view_range(&then->view), view_range(&now->view));
    }
    model->behind_stream[stream] |= 1U << step;
    return races;
}

/* Returns whether the model found a race, and stops at the first. */
static bool run_random_program(struct stream **streams)
{
    struct model model = {0};
    for (int step = 0; step < STEPS; step++) {
        size_t stream = random_below(STREAMS);
        size_t event = random_below(EVENTS);
        enum step_kind kind = random_below(STEP_KINDS);
        if (kind == STEP_TOUCH) {
            model.accesses[step].view =
                view_of_bytes(BUFFER + random_below(CELLS), 1 + random_below(3));
            model.accesses[step].direction = random_below(2) == 0 ? READS : WRITES;
            touch(streams[stream], "op", model.accesses[step]);
            if (model_touch(&model, stream, step)) {
                return true;
            }
            ck_assert_uint_eq(finding_total, 0);
        } else if (kind == STEP_RECORD) {
            event_record(event, streams[stream]);
            model.behind_event[event] = model_action(&model, stream);
        } else if (kind == STEP_WAIT) {
            event_wait(event, streams[stream], WAIT_OF_JOB);
            model.behind_stream[stream] = model_action(&model, stream) | model.behind_event[event];
        } else {
            struct clock work = {0};
            note_work_of_event(event, &work);
            host_pass(&work, ORDERED);
            clock_free(&work);
            model.behind_host |= model.behind_event[event];
        }
    }
    return false;
}

START_TEST(random_programs_agree_with_reachability)
{
    struct stream *streams[STREAMS];
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = new_stream(KINDS[i]);
    }
    int racy = 0;
    for (int program = 0; program < PROGRAMS; program++) {
        bool races = run_random_program(streams);
        ck_assert_msg(races == (finding_total > 0), "program %d", program);
        racy += races;
        finding_total = 0;
        for (size_t i = 0; i < STREAMS; i++) {
            host_wait(streams[i], ORDERED);
        }
    }
    ck_assert(racy > PROGRAMS / STEPS && racy < PROGRAMS - PROGRAMS / STEPS);
}
END_TEST

RUN_TESTS("order", a_repeated_race_is_one_finding_that_names_the_wrong_wait,
          the_jobs_query_leaves_only_a_note_on_a_live_tensor,
          a_polling_loop_leaves_only_a_note_on_a_freed_tensor,
          an_allocators_query_orders_only_the_reuse_of_a_block,
          a_freed_block_keeps_its_pending_accesses,
          a_stream_that_ran_alone_is_checked_once_another_joins,
          a_free_is_told_of_although_the_blocks_accesses_were_put_off,
          a_guess_is_a_warning_and_an_unknown_access_is_nothing, an_unseen_wait_means_cannot_tell,
          an_ordinary_record_makes_an_event_seen_until_a_graph_is_launched,
          work_behind_an_unseen_event_is_counted_once,
          a_pair_that_an_unseen_wait_may_order_is_counted,
          ops_behind_different_unseen_waits_are_counted, ops_behind_the_same_unseen_wait_still_race,
          an_ended_unseen_wait_leaves_only_earlier_work_in_doubt,
          finished_streams_give_their_lanes_back,
          a_device_sync_covers_what_a_destroyed_stream_waited_for,
          random_programs_agree_with_reachability)
