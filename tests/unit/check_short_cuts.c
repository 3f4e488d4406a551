/* What makes an op cheap must change no result: the lock, queued ops, lanes and unsampled ops. */
#include <pthread.h>
#include <string.h>

#include "common/results/coverage.h"
#include "reducers/order/order.h"
#include "reducers/provenance/recent_ops.h"
#include "reducers/values/scan_plan.h"
#include "reducers/values/shadow_map.h"
#include "tests/unit/tensors.h"

enum {
    THREADS = 8,
    INCREMENTS = 200000,
    RANDOM_OPS = 5000,
    RARELY = 16,
    MANY_STREAMS = 5000,
    FRAMES = 21,
    SHORT_WAIT_MILLISECONDS = 5
};

static struct lock lock;
static uint64_t counter;

static void *increment(void *unused)
{
    for (int i = 0; i < INCREMENTS; i++) {
        lock_take_within(&lock, LOCK_FOR_EVER);
        counter++;
        lock_release(&lock);
    }
    return unused;
}

START_TEST(the_lock_admits_one_thread_and_a_wait_can_run_out)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, increment, NULL), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    ck_assert_uint_eq(counter, (uint64_t)THREADS * INCREMENTS);
    ck_assert(lock_take_within(&lock, SHORT_WAIT_MILLISECONDS));
    ck_assert(!lock_take_within(&lock, SHORT_WAIT_MILLISECONDS));
}
END_TEST

static struct version *value_in(enum tensor_id tensor)
{
    struct op op = op_on(stream, "look");
    struct pending_op *pending = pending_op_create(PENDING_PROBE, &op);
    shadow_gather(pending, &(struct access){.view = view_of(tensor)});
    struct version *version = pending->inputs[0].version;
    pending_op_free(pending);
    return version;
}

static struct op op_from(const char *name, enum tensor_id input, enum tensor_id output,
                         bool is_scanned)
{
    struct op op = op_on(stream, name);
    op.is_unsampled = !is_scanned;
    op.may_scan_before = false;
    op.may_scan_after = is_scanned;
    op_add_exact(&op, view_of(input), DTYPE_F16, READS);
    op_add_exact(&op, view_of(output), DTYPE_F16, WRITES);
    return op;
}

static void land(struct version *version)
{
    version_complete(version, &(struct scan_result){.first_bad = SCAN_NO_INDEX});
    pending_ops_advance();
}

START_TEST(a_link_is_judged_once_all_that_it_waits_for_has_landed)
{
    begin(JOB_PYTORCH);
    struct scan_list scans = {0};
    struct op ops[] = {op_from("slow", NONE, A, true), op_from("quick", NONE, B, true),
                       op_from("after slow", A, C, true), op_from("unscanned", C, D, false)};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        plan_output_scans(&ops[i], &scans);
    }
    land(value_in(C));
    land(value_in(B));
    ck_assert(value_in(B)->is_judged);
    ck_assert(!value_in(C)->is_judged && !value_in(D)->is_judged);
    land(value_in(A));
    ck_assert(value_in(A)->is_judged && value_in(C)->is_judged && value_in(D)->is_judged);
}
END_TEST

static void skip_scan_of(enum tensor_id tensor)
{
    version_complete(value_in(tensor), NULL);
    pending_ops_advance_newcomers();
}

START_TEST(a_link_whose_scan_is_skipped_is_judged_without_a_look_at_older_ones)
{
    begin(JOB_PYTORCH);
    struct scan_list scans = {0};
    struct op ops[] = {op_from("slow", NONE, A, true), op_from("after slow", A, B, true),
                       op_from("apart", NONE, C, true), op_from("last", B, D, true)};
    plan_output_scans(&ops[0], &scans);
    plan_output_scans(&ops[1], &scans);
    skip_scan_of(B);
    ck_assert(!value_in(B)->is_judged);

    /* Only a walk from the start of the queue would find that this has landed. */
    version_complete(value_in(A), &(struct scan_result){.first_bad = SCAN_NO_INDEX});
    plan_output_scans(&ops[2], &scans);
    skip_scan_of(C);
    ck_assert(value_in(C)->is_judged && !value_in(A)->is_judged);

    land(value_in(A));
    ck_assert(value_in(A)->is_judged && value_in(B)->is_judged);
    plan_output_scans(&ops[3], &scans);
    skip_scan_of(D);
    ck_assert(value_in(D)->is_judged);
}
END_TEST

START_TEST(frames_stop_at_the_ops_that_were_left_out)
{
    begin(JOB_PYTORCH);
    recent_ops_set_depth(FRAMES);
    run("earlier sample", EFFECT_COMPUTE, A, B, CLEAN);
    for (int i = 0; i < 2; i++) {
        struct op op = op_from("left out", B, C, false);
        issue(&op, C, CLEAN);
    }
    run("sampled", EFFECT_COMPUTE, C, D, CLEAN);
    run("root", EFFECT_COMPUTE, D, A, HOLDS_NAN);
    reach(SINK_LOSS, A);
    const struct finding *finding = only_finding_of(SEVERITY_ERROR);
    ck_assert_uint_eq(finding->frame_count, 2);
    ck_assert_str_eq(finding->frames[0]->label.name, "sampled");
}
END_TEST

static uint64_t draws;

static uint64_t draw(uint64_t limit)
{
    return hash_mix(hash_mix(1, ++draws), 0) % limit;
}

static struct access random_access(enum direction direction)
{
    static const enum dtype TYPES[] = {DTYPE_F32, DTYPE_OTHER, DTYPE_UNKNOWN};
    struct access access = {.view = view_of(A + draw(D)), .direction = direction};
    access.view.run /= draw(RARELY) == 0 ? 2 : 1;
    access.dtype = draw(RARELY) == 0 ? TYPES[draw(COUNT_OF(TYPES))] : DTYPE_F16;
    access.certainty = draw(4) == 0 ? CERTAINTY_INFERRED : CERTAINTY_EXACT;
    return access;
}

static uint64_t digest_of_contents(uint64_t first_index)
{
    struct op op = op_on(stream, "look");
    struct pending_op *pending = pending_op_create(PENDING_PROBE, &op);
    struct view all = view_of_bytes(ARENA, TENSOR_LIMIT * TENSOR_BYTES);
    shadow_gather(pending, &(struct access){.view = all});
    uint64_t digest = 0;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct input *input = &pending->inputs[i];
        const struct version *version = input->version;
        const uint64_t facts[] = {
            input->range.start,
            input->range.end,
            version->dtype,
            version->is_weight,
            version->is_written,
            version->is_measured,
            version->is_judged,
            version_is_tainted(version),
            version->producer.cause,
            version->producer.index - first_index,
            version->producer.label.step,
            version->producer.follows_fp16_gradients,
        };
        for (size_t fact = 0; fact < COUNT_OF(facts); fact++) {
            digest = hash_mix(digest, facts[fact]);
        }
    }
    pending_op_free(pending);
    return digest;
}

/* An op that is unscanned without being called unsampled always gets a pending op. */
static void run_random_ops(bool allows_short_cut, uint64_t digests[RANDOM_OPS])
{
    shadow_erase_all();
    memset(memory, 0, sizeof(memory));
    draws = 0;
    test_step = 1;
    uint64_t first_index = op_on(stream, "first").index;
    for (size_t i = 0; i < RANDOM_OPS; i++) {
        test_step += draw(RARELY) == 0;
        test_scope.phase = draw(RARELY) == 0 ? PHASE_BACKWARD : PHASE_FORWARD;
        struct op op = op_on(stream, "random");
        op.may_scan_after = op.may_scan_before = draw(RARELY) == 0;
        op.is_unsampled = allows_short_cut && !op.may_scan_after;
        op.effect = draw(RARELY) == 0 ? EFFECT_MOVE : EFFECT_COMPUTE;
        op.has_unseen_inputs = draw(RARELY) == 0;
        for (uint64_t inputs = draw(3); inputs > 0; inputs--) {
            op_add(&op, random_access(READS));
        }
        op_add(&op, random_access(draw(2) == 0 ? WRITES : UPDATES));
        enum tensor_id changed = A + draw(D);
        issue(&op, changed, draw(RARELY) == 0 ? HOLDS_INF : CLEAN);
        if (draw(RARELY) == 0) {
            plan_note_weight(&op.accesses[0].view);
        }
        digests[i] = digest_of_contents(first_index);
        heap_free(op.accesses);
    }
}

START_TEST(an_unsampled_op_leaves_what_judging_it_would)
{
    static uint64_t judged[RANDOM_OPS];
    static uint64_t cut_short[RANDOM_OPS];
    begin(JOB_PYTORCH);
    run_random_ops(false, judged);
    run_random_ops(true, cut_short);
    ck_assert_mem_eq(judged, cut_short, sizeof(judged));
}
END_TEST

START_TEST(streams_that_nothing_waits_for_do_not_widen_the_clocks_for_ever)
{
    for (uint64_t i = 0; i < MANY_STREAMS; i++) {
        struct op op = op_on(new_stream(STREAM_NON_BLOCKING), "write");
        op_add_exact(&op, view_of_bytes(ARENA + i * TENSOR_BYTES, TENSOR_BYTES), DTYPE_F16, WRITES);
        order_check(&op);
        stream_destroy(op.stream);
        heap_free(op.accesses);
    }
    ck_assert_ptr_null(stream_in_lane(MANY_STREAMS / 2));
    ck_assert_uint_ge(coverage_now().counts[MISSED_HISTORY], MANY_STREAMS / 2);
    ck_assert_uint_eq(finding_total, 0);
}
END_TEST

RUN_TESTS("short cuts", the_lock_admits_one_thread_and_a_wait_can_run_out,
          a_link_is_judged_once_all_that_it_waits_for_has_landed,
          a_link_whose_scan_is_skipped_is_judged_without_a_look_at_older_ones,
          frames_stop_at_the_ops_that_were_left_out, an_unsampled_op_leaves_what_judging_it_would,
          streams_that_nothing_waits_for_do_not_widen_the_clocks_for_ever)
