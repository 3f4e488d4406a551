/* Watch mode: its sample, its alerts, and whom it blames for what it has seen only in part. */
#include <string.h>

#include "common/results/coverage.h"
#include "reducers/provenance/spoilt_steps.h"
#include "reducers/sampling/watch.h"
#include "tests/unit/tensors.h"

enum {
    PERCENT = 100,
    DEFAULT_PERCENT = 2,
    PERIOD = WATCH_SAMPLE_OPS * PERCENT / DEFAULT_PERCENT,
    LONGEST_STEP = 2 * PERIOD + 1,
    STEPS_TO_COVER_ALL = 600,
    SOME_STEP = 7,
};

static bool is_scanned_in(uint32_t step)
{
    static uint64_t index;
    return watch_wants_scans(++index, step);
}

static bool note(enum sign sign, const char *name)
{
    struct op op = op_on(stream, name);
    struct op_label label = label_of(&op);
    return watch_note_sign(sign, &label);
}

static void run_unscanned(const char *name, enum tensor_id input, enum tensor_id output,
                          enum holds result)
{
    struct op op = op_on(stream, name);
    op.may_scan_before = false;
    op.may_scan_after = false;
    op_add_exact(&op, view_of(input), DTYPE_F16, READS);
    op_add_exact(&op, view_of(output), DTYPE_F16, WRITES);
    issue(&op, output, result);
}

static void begin_watching(void)
{
    begin(JOB_PYTORCH);
    watch_begin(0);
}

START_TEST(the_sample_keeps_to_its_budget)
{
    static const uint32_t BUDGETS[] = {0, 1, 2, 25, 100};
    const uint64_t ops = (uint64_t)WATCH_SAMPLE_OPS * PERCENT * PERCENT;
    for (size_t i = 0; i < COUNT_OF(BUDGETS); i++) {
        watch_begin(BUDGETS[i]);
        uint64_t scanned = 0;
        for (uint64_t index = 0; index < ops; index++) {
            scanned += watch_wants_scans(index, 1);
        }
        ck_assert_uint_eq(scanned, ops * BUDGETS[i] / PERCENT);
    }
}
END_TEST

START_TEST(every_op_of_a_step_gets_its_turn)
{
    static const uint64_t LENGTHS[] = {337,        PERIOD / 2,       PERIOD - 1,  PERIOD,
                                       PERIOD + 1, LONGEST_STEP - 1, LONGEST_STEP};
    watch_begin(DEFAULT_PERCENT);
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        bool is_covered[LONGEST_STEP] = {0};
        for (uint64_t index = 0; index < LENGTHS[i] * STEPS_TO_COVER_ALL; index++) {
            is_covered[index % LENGTHS[i]] |= watch_wants_scans(index, 1);
        }
        ck_assert_ptr_null(memchr(is_covered, false, LENGTHS[i]));
    }
}
END_TEST

START_TEST(the_optimizers_state_is_sampled_by_steps_and_always_scanned_on_alert)
{
    ck_assert(watch_wants_state(1, 1));
    watch_begin(DEFAULT_PERCENT);
    uint32_t scanned = 0;
    for (uint32_t step = 1; step <= PERCENT; step++) {
        scanned += watch_wants_state(step, step);
    }
    ck_assert_uint_eq(scanned, DEFAULT_PERCENT);
    watch_note_harm();
    ck_assert(watch_wants_state(PERCENT + 1, PERCENT + 1));
}
END_TEST

START_TEST(small_blocks_do_not_make_every_op_a_crossing)
{
    enum {
        OPS = 200000
    };
    struct module blocks[] = {{.block = "0"}, {.block = "1"}};
    begin_watching();
    uint64_t looks = 0;
    for (uint64_t index = OPS; index < 2ULL * OPS; index++) {
        struct scope scope = {.phase = PHASE_FORWARD, .module = &blocks[index % 2]};
        looks += watch_choose_look(index, &scope) == LOOK_AT_CROSSING;
    }
    ck_assert_uint_ge(looks, OPS / WATCH_OPS_PER_CROSSING);
    ck_assert_uint_le(looks, OPS / (WATCH_OPS_PER_CROSSING - 1));
}
END_TEST

START_TEST(an_alert_lasts_three_steps_beyond_the_one_being_issued)
{
    begin_watching();
    ck_assert(!is_scanned_in(SOME_STEP));
    ck_assert(note(SIGN_NAN, "gemm"));
    ck_assert(is_scanned_in(SOME_STEP));
    ck_assert(is_scanned_in(SOME_STEP + 3));
    ck_assert(!is_scanned_in(SOME_STEP + 4));
    ck_assert_uint_eq(coverage_now().counts[WATCH_ALERTS], 1);
}
END_TEST

START_TEST(steps_that_were_asked_for_go_by_the_jobs_numbers_and_come_once)
{
    enum {
        RESUMED_AT = 100,
        STEPS = 8,
        TURNS = 2,
        FIRST = 103,
        LAST = 105
    };
    begin_watching();
    watch_turn_up((struct step_span){FIRST, LAST});
    for (int run = 0; run < 2; run++) {
        for (uint32_t turn = 0; turn < TURNS * STEPS; turn++) {
            uint32_t number = RESUMED_AT + turn / TURNS;
            step_end();
            step_begin_as(number);
            bool is_asked = run == 0 && FIRST <= number && number <= LAST;
            ck_assert_int_eq(is_scanned_in(current_step()), is_asked);
        }
    }
}
END_TEST

START_TEST(steps_that_were_asked_for_run_on_where_the_numbers_start_again)
{
    enum {
        EPOCH = 10,
        EPOCHS = 4,
        ASKED = 5
    };
    const uint32_t asked_in = EPOCH;
    begin_watching();
    for (uint32_t step = 1; step <= EPOCHS * EPOCH; step++) {
        step_begin_as((step - 1) % EPOCH + 1);
        ck_assert_int_eq(is_scanned_in(step), asked_in < step && step <= asked_in + ASKED);
        if (step == asked_in) {
            watch_turn_up((struct step_span){step + 1, step + ASKED});
        }
    }
}
END_TEST

START_TEST(an_alert_ends_even_if_no_step_does)
{
    begin_watching();
    watch_note_harm();
    ck_assert(watch_wants_scans(0, 0));
    ck_assert(watch_wants_scans(WATCH_ALERT_OPS_WITHOUT_STEPS - 1, 0));
    ck_assert(!watch_wants_scans(WATCH_ALERT_OPS_WITHOUT_STEPS, 0));
    watch_note_harm();
    ck_assert(watch_wants_scans(WATCH_ALERT_OPS_AT_MOST, 1));
    ck_assert(!watch_wants_scans(2ULL * WATCH_ALERT_OPS_AT_MOST, 1));
}
END_TEST

START_TEST(a_place_raises_one_alert_for_each_sign_and_harm_always_does)
{
    begin_watching();
    ck_assert(note(SIGN_INF, "mask"));
    ck_assert(is_scanned_in(1));
    ck_assert(!note(SIGN_INF, "mask"));
    ck_assert(!is_scanned_in(SOME_STEP));
    ck_assert(note(SIGN_NAN, "mask"));
    ck_assert(is_scanned_in(SOME_STEP));
    for (uint32_t step = 2 * SOME_STEP; step <= 3 * SOME_STEP; step += SOME_STEP) {
        ck_assert(!is_scanned_in(step));
        step_spoil(step);
        ck_assert(is_scanned_in(step));
    }
}
END_TEST

START_TEST(a_sampled_activation_near_the_limit_raises_the_alert)
{
    const uint64_t fp16_bits_of_one = 0x3c00;
    const uint64_t fp16_bits_of_32768 = 0x7800;
    begin_watching();
    finite_part.abs_max = fp16_bits_of_one;
    run("norm", EFFECT_COMPUTE, A, B, CLEAN);
    ck_assert(!is_scanned_in(test_step));
    finite_part.abs_max = fp16_bits_of_32768;
    run("gemm", EFFECT_COMPUTE, B, C, CLEAN);
    ck_assert(is_scanned_in(test_step));
}
END_TEST

START_TEST(a_sampled_origin_is_followed_through_a_gap_as_a_guess)
{
    begin_watching();
    run("root", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    run_unscanned("gemm", B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("nan", "root");
    ck_assert_ptr_nonnull(strstr(only_finding_of(SEVERITY_ERROR)->advice, "is a guess"));
}
END_TEST

/* As the gradient of a slice is made: zeros, and then a copy into some of their columns. */
static void write_columns_over_fill(bool has_first_column)
{
    enum {
        ROWS = 4,
        ROW_BYTES = TENSOR_BYTES / ROWS
    };
    run_unscanned("source", D, C, HOLDS_NAN);
    struct op fill = op_on(stream, "fill");
    fill.effect = EFFECT_FILL;
    fill.may_scan_after = false;
    op_add_exact(&fill, view_of_bytes(view_of(A).base, 2ULL * TENSOR_BYTES), DTYPE_F16, WRITES);
    issue(&fill, B, CLEAN);
    struct op columns = op_on(stream, "columns");
    columns.effect = EFFECT_COPY;
    columns.may_scan_before = false;
    columns.may_scan_after = false;
    op_add_exact(&columns, view_of(C), DTYPE_F16, READS);
    uint64_t start = view_of(B).base + (has_first_column ? 0 : ROW_BYTES / 2);
    struct axis rows = {ROWS, ROW_BYTES};
    op_add_exact(&columns, view_of_rows(start, ROW_BYTES / 2, rows, (struct axis){1, 0}), DTYPE_F16,
                 WRITES);
    issue(&columns, B, HOLDS_NAN);
    reach(SINK_LOSS, B);
}

START_TEST(a_fill_is_not_blamed_for_what_was_written_over_it)
{
    begin_watching();
    write_columns_over_fill(true);
    expect_error("first-seen", "source");
}
END_TEST

START_TEST(a_fill_is_blamed_for_what_was_left_of_it)
{
    begin_watching();
    write_columns_over_fill(false);
    expect_error("filled", "fill");
}
END_TEST

START_TEST(a_familiar_overflow_is_not_blamed_across_a_gap)
{
    begin_watching();
    for (int step = 0; step < 2; step++) {
        run("clamped gemm", EFFECT_COMPUTE, A, B, HOLDS_INF);
    }
    run_unscanned("clamp", B, C, CLEAN);
    run_unscanned("root", C, D, HOLDS_NAN);
    reach(SINK_LOSS, D);
    expect_error("first-seen", "root");
}
END_TEST

START_TEST(a_guess_does_not_make_an_error_of_padding_in_the_weights)
{
    begin_watching();
    run("attention", EFFECT_COMPUTE, A, B, HOLDS_INF);
    run_unscanned("update", B, C, HOLDS_NAN);
    reach(SINK_WEIGHTS, C);
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
}
END_TEST

START_TEST(weights_that_a_bad_loss_has_spoilt_are_an_echo)
{
    begin_watching();
    run_unscanned("loss", A, B, HOLDS_NAN);
    reach(SINK_LOSS, B);
    run_unscanned("update", A, C, HOLDS_NAN);
    reach(SINK_WEIGHTS, C);
    test_step++;
    run("gemm", EFFECT_COMPUTE, C, D, HOLDS_NAN);
    reach(SINK_LOSS, D);
    expect_error("first-seen", "loss");
}
END_TEST

START_TEST(an_unseen_inf_in_an_fp16_loss_raises_only_the_alert)
{
    begin_watching();
    run_unscanned("scale", A, B, HOLDS_INF);
    reach(SINK_LOSS, B);
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
    ck_assert(is_scanned_in(test_step));
}
END_TEST

START_TEST(a_clamped_overflow_does_not_make_an_error_of_a_scaled_loss)
{
    begin_watching();
    run("clamped gemm", EFFECT_COMPUTE, A, B, HOLDS_INF);
    run_unscanned("clamp", B, C, CLEAN);
    run_unscanned("scale", C, D, HOLDS_INF);
    reach(SINK_LOSS, D);
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
}
END_TEST

START_TEST(a_mask_from_outside_the_sample_is_not_blamed_across_a_gap)
{
    begin_watching();
    run_unscanned("mask", A, B, HOLDS_NEGATIVE_INF);
    run("add", EFFECT_COMPUTE, B, C, HOLDS_NEGATIVE_INF);
    run_unscanned("softmax", C, D, CLEAN);
    run_unscanned("root", D, A, HOLDS_NAN);
    reach(SINK_LOSS, A);
    expect_error("first-seen", "root");
}
END_TEST

START_TEST(a_mask_from_outside_the_sample_may_leave_the_device)
{
    begin(JOB_PLAIN_CUDA);
    watch_begin(0);
    run_unscanned("mask", A, B, HOLDS_NEGATIVE_INF);
    reach(SINK_COLLECTIVE, B);
    reach(SINK_HOST, B);
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
    ck_assert(is_scanned_in(test_step));
    run_unscanned("gemm", A, C, HOLDS_INF);
    reach(SINK_COLLECTIVE, C);
    expect_error("first-seen", "gemm");
}
END_TEST

RUN_TESTS("watch", the_sample_keeps_to_its_budget, every_op_of_a_step_gets_its_turn,
          the_optimizers_state_is_sampled_by_steps_and_always_scanned_on_alert,
          small_blocks_do_not_make_every_op_a_crossing,
          an_alert_lasts_three_steps_beyond_the_one_being_issued,
          steps_that_were_asked_for_go_by_the_jobs_numbers_and_come_once,
          steps_that_were_asked_for_run_on_where_the_numbers_start_again,
          an_alert_ends_even_if_no_step_does,
          a_place_raises_one_alert_for_each_sign_and_harm_always_does,
          a_sampled_activation_near_the_limit_raises_the_alert,
          a_sampled_origin_is_followed_through_a_gap_as_a_guess,
          a_fill_is_not_blamed_for_what_was_written_over_it,
          a_fill_is_blamed_for_what_was_left_of_it, a_familiar_overflow_is_not_blamed_across_a_gap,
          a_guess_does_not_make_an_error_of_padding_in_the_weights,
          weights_that_a_bad_loss_has_spoilt_are_an_echo,
          an_unseen_inf_in_an_fp16_loss_raises_only_the_alert,
          a_clamped_overflow_does_not_make_an_error_of_a_scaled_loss,
          a_mask_from_outside_the_sample_is_not_blamed_across_a_gap,
          a_mask_from_outside_the_sample_may_leave_the_device)
