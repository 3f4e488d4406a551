/* Which op is blamed for a bad value, and which bad values do harm. */
#include "reducers/order/disputes.h"
#include "reducers/order/race.h"
#include "reducers/values/scaling.h"
#include "reducers/values/scan_plan.h"
#include "reducers/values/shadow_map.h"
#include "tests/unit/tensors.h"

START_TEST(an_overflow_answers_for_all_that_follows)
{
    begin(JOB_PYTORCH);
    run("gemm", EFFECT_COMPUTE, A, B, HOLDS_INF);
    copy("copy", B, C, HOLDS_INF);
    run("norm", EFFECT_COMPUTE, C, D, HOLDS_NAN);
    ck_assert_uint_eq(finding_total, 0);
    reach(SINK_LOSS, D);
    run("update", EFFECT_COMPUTE, D, A, HOLDS_NAN);
    reach(SINK_WEIGHTS, A);
    test_step++;
    run("gemm", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    reach(SINK_LOSS, B);

    expect_error("overflow", "gemm");
    ck_assert_uint_eq(finding_counts[0], 1);
    ck_assert_str_eq(findings[0].message, "fp16 overflow in gemm reached the loss as NaN");
    ck_assert_str_eq(findings[0].accesses[1].op, "norm");
}
END_TEST

START_TEST(softmax_is_blamed_for_a_fully_masked_row)
{
    begin(JOB_PYTORCH);
    run("add mask", EFFECT_COMPUTE, A, B, HOLDS_NEGATIVE_INF);
    run("softmax", EFFECT_SOFTMAX, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("nan", "softmax");
}
END_TEST

START_TEST(softmax_is_not_blamed_for_scores_that_overflowed)
{
    begin(JOB_PYTORCH);
    run("scores", EFFECT_COMPUTE, A, B, HOLDS_INF);
    run("softmax", EFFECT_SOFTMAX, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("overflow", "scores");
}
END_TEST

START_TEST(an_inf_that_was_filled_in_is_no_origin)
{
    begin(JOB_PLAIN_CUDA);
    run("fill", EFFECT_MOVE, NONE, A, HOLDS_INF);
    reach(SINK_COLLECTIVE, A);
    ck_assert_uint_eq(finding_total, 0);
    run("subtract", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    expect_error("nan", "subtract");
}
END_TEST

START_TEST(skipped_steps_are_counted_in_one_note)
{
    begin(JOB_PYTORCH);
    for (int step = 0; step < 3; step++) {
        struct op backward = op_on(stream, "backward");
        backward.scope.phase = PHASE_BACKWARD;
        op_add_exact(&backward, view_of(A), DTYPE_F16, READS);
        op_add_exact(&backward, view_of(B), DTYPE_F16, WRITES);
        issue(&backward, B, HOLDS_INF);
        run("unscale", EFFECT_COMPUTE, B, B, HOLDS_NAN);
        reach(SINK_COLLECTIVE, B);
        reach(SINK_HOST, B);
    }
    shadow_erase_all();
    verdicts_conclude(false, 0);
    scaling_flush();
    ck_assert_uint_eq(finding_total, 1);
    ck_assert_str_eq(only_finding_of(SEVERITY_NOTE)->kind, "harmless");
    ck_assert_uint_eq(finding_counts[0], 3);
}
END_TEST

START_TEST(an_uploaded_nan_is_a_warning_on_the_host_once_it_was_computed_on)
{
    begin(JOB_PLAIN_CUDA);
    copy("upload", NONE, A, HOLDS_NAN);
    reach(SINK_HOST, A);
    verdicts_conclude(false, 0);
    ck_assert_uint_eq(finding_total, 0);
    run("double", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    reach(SINK_HOST, B);
    verdicts_conclude(false, 0);
    ck_assert_str_eq(only_finding_of(SEVERITY_WARNING)->kind, "uploaded");
}
END_TEST

START_TEST(a_bad_batch_is_traced_through_copies_to_its_upload)
{
    begin(JOB_PYTORCH);
    copy("upload", NONE, A, HOLDS_NAN);
    copy("cat", A, B, HOLDS_NAN);
    run("gemm", EFFECT_COMPUTE, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("uploaded", "upload");
}
END_TEST

START_TEST(garbage_in_padding_matters_only_in_the_loss)
{
    begin(JOB_PYTORCH);
    memory[A] = HOLDS_NAN;
    run("divide", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    reach(SINK_COLLECTIVE, B);
    reach(SINK_WEIGHTS, B);
    copy("back from the host", NONE, C, HOLDS_NAN);
    reach(SINK_WEIGHTS, C);
    ck_assert_uint_eq(finding_total, 0);
    reach(SINK_LOSS, B);
    expect_error("unwritten", "divide");
}
END_TEST

/* Every scan here has the same checksum, as two tensors of nothing but NaN do. */
static void run_over_garbage(const char *name, enum tensor_id input, enum tensor_id output)
{
    memory[output] = HOLDS_NAN;
    struct op op = op_on(stream, name);
    op.effect = EFFECT_COMPUTE;
    op_add_exact(&op, view_of(input), DTYPE_F16, READS);
    op_add(&op, (struct access){.view = view_of(output),
                                .dtype = DTYPE_F16,
                                .direction = UPDATES,
                                .certainty = CERTAINTY_NAMED});
    issue(&op, output, HOLDS_NAN);
}

START_TEST(a_nan_that_equals_the_garbage_under_it_keeps_its_origin)
{
    begin(JOB_PYTORCH);
    run("root", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    run_over_garbage("norm", B, C);
    reach(SINK_LOSS, C);
    expect_error("nan", "root");
}
END_TEST

START_TEST(garbage_that_no_input_explains_stays_garbage)
{
    begin(JOB_PYTORCH);
    run_over_garbage("norm", A, C);
    reach(SINK_LOSS, C);
    expect_error("unwritten", "norm");
}
END_TEST

START_TEST(without_a_loss_leaving_the_gpu_is_the_harm)
{
    begin(JOB_PLAIN_CUDA);
    run("gemm", EFFECT_COMPUTE, A, B, HOLDS_INF);
    ck_assert_uint_eq(finding_total, 0);
    reach(SINK_HOST, B);
    reach(SINK_COLLECTIVE, B);
    expect_error("overflow", "gemm");
    ck_assert_uint_eq(finding_counts[0], 1);
}
END_TEST

START_TEST(a_graph_replay_is_not_blamed_on_the_next_op)
{
    begin(JOB_PYTORCH);
    run("warm-up", EFFECT_COMPUTE, A, B, CLEAN);
    memory[B] = HOLDS_NAN;
    plan_note_unseen_work();
    run("reader", EFFECT_COMPUTE, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("first-seen", "reader");
}
END_TEST

START_TEST(garbage_from_a_race_points_to_the_race)
{
    begin(JOB_PYTORCH);
    run("produce", EFFECT_COMPUTE, A, B, CLEAN);
    struct op op = op_on(stream, "too early");
    static struct race race = {"read-before-write", true, {0}, {0}, 0};
    race.earlier = race.later = label_of(&op);
    op.race = &race;
    op_add_exact(&op, view_of(B), DTYPE_F16, READS);
    op_add_exact(&op, view_of(C), DTYPE_F16, WRITES);
    issue(&op, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("raced", "too early");
}
END_TEST

START_TEST(columns_written_one_by_one_do_not_pile_up)
{
    const int64_t row_bytes = TENSOR_BYTES;
    begin(JOB_PYTORCH);
    for (int64_t column = 0; column < row_bytes; column += 2) {
        struct op op = op_on(stream, "write a column");
        struct view view = view_of_rows(view_of(A).base + (uint64_t)column, 2,
                                        (struct axis){2, row_bytes}, (struct axis){1, 0});
        op_add_exact(&op, view, DTYPE_F16, WRITES);
        issue(&op, A, CLEAN);
    }
    struct op reader = op_on(stream, "read");
    struct pending_op *pending = pending_op_create(PENDING_OP, &reader);
    shadow_gather(pending, &(struct access){.view = view_of(A)});
    ck_assert_uint_le(pending->input_count, TENSOR_BYTES / 4);
    pending_op_free(pending);
}
END_TEST

START_TEST(known_contents_and_unsafe_memory_are_not_scanned)
{
    begin(JOB_PLAIN_CUDA);
    run("first", EFFECT_COMPUTE, A, B, CLEAN);
    ck_assert_uint_eq(scans_made, 2);
    copy("copy", B, C, CLEAN);
    run("second", EFFECT_COMPUTE, C, D, CLEAN);
    ck_assert_uint_eq(scans_made, 3);

    struct op op = op_on(stream, "past the end");
    op_add_exact(&op, view_of_bytes(view_of(D).base, 2 * TENSOR_BYTES), DTYPE_F16, WRITES);
    op_add_exact(&op, view_of(A), DTYPE_OTHER, WRITES);
    issue(&op, NONE, CLEAN);
    ck_assert_uint_eq(scans_made, 3);
}
END_TEST

START_TEST(a_mask_does_not_explain_an_inf_of_the_other_sign)
{
    begin(JOB_PYTORCH);
    run("mask", EFFECT_MOVE, NONE, A, HOLDS_NEGATIVE_INF);
    run("scores plus mask", EFFECT_COMPUTE, A, B, HOLDS_BOTH_INFS);
    run("softmax", EFFECT_SOFTMAX, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("overflow", "scores plus mask");
}
END_TEST

START_TEST(a_copy_of_clean_elements_that_goes_bad_is_corrupted)
{
    begin(JOB_PYTORCH);
    run("produce", EFFECT_COMPUTE, A, B, CLEAN);
    run("cat", EFFECT_COPY, B, C, HOLDS_INF);
    run("update", EFFECT_COMPUTE, C, D, HOLDS_NAN);
    reach(SINK_WEIGHTS, D);
    expect_error("corrupted", "cat");
}
END_TEST

START_TEST(a_copy_of_disputed_bytes_is_not_blamed_on_hardware)
{
    static const int DISPUTED[] = {B, C};
    begin(JOB_PYTORCH);
    for (size_t i = 0; i < COUNT_OF(DISPUTED); i++) {
        run("produce", EFFECT_COMPUTE, A, B, CLEAN);
        struct view disputed = view_of(DISPUTED[i]);
        disputes_add(view_range(&disputed), op_on(stream, "rival").index + 1, NULL);
        run("gather", EFFECT_COPY, B, C, HOLDS_NAN);
        reach(SINK_LOSS, C);
        expect_error("first-seen", "gather");
    }
}
END_TEST

START_TEST(a_gather_of_unscanned_bytes_is_not_blamed_on_hardware)
{
    begin(JOB_PYTORCH);
    run("produce", EFFECT_COMPUTE, A, B, CLEAN);
    shadow_distrust_all(NULL);
    struct op op = op_on(stream, "gather");
    op.effect = EFFECT_COPY;
    op.may_scan_before = false;
    op_add_exact(&op, view_of(B), DTYPE_F16, READS);
    op_add_exact(&op, view_of(C), DTYPE_F16, WRITES);
    issue(&op, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("first-seen", "gather");
}
END_TEST

START_TEST(a_reader_that_a_later_write_overtakes_points_to_the_race)
{
    static struct race race = {.kind = "write-during-read", .is_certain = true};
    begin(JOB_PYTORCH);
    run("produce", EFFECT_COMPUTE, A, B, CLEAN);
    struct op op = op_on(stream, "gather");
    struct view source = view_of(B);
    op.effect = EFFECT_COPY;
    race.earlier = race.later = label_of(&op);
    disputes_add(view_range(&source), op.index + 1, &race);
    op_add_exact(&op, source, DTYPE_F16, READS);
    op_add_exact(&op, view_of(C), DTYPE_F16, WRITES);
    issue(&op, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("raced", "gather");
}
END_TEST

START_TEST(padding_that_overflows_in_a_cast_is_still_padding)
{
    begin(JOB_PYTORCH);
    run("cast", EFFECT_CONVERT, A, B, HOLDS_INF);
    reach(SINK_WEIGHTS, B);
    shadow_erase_all();
    ck_assert_uint_eq(finding_total, 0);
}
END_TEST

START_TEST(a_download_and_an_upload_in_one_batch_are_no_copy)
{
    begin(JOB_PYTORCH);
    run("produce", EFFECT_COMPUTE, C, A, CLEAN);
    struct op op = op_on(stream, "batch");
    op.is_copy = true;
    op.effect = EFFECT_UPLOAD;
    op_add_exact(&op, view_of(A), DTYPE_UNKNOWN, READS);
    op_add_exact(&op, view_of(B), DTYPE_UNKNOWN, WRITES);
    issue(&op, B, HOLDS_NAN);
    run("gemm", EFFECT_COMPUTE, B, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    expect_error("uploaded", "batch");
}
END_TEST

START_TEST(a_check_that_meets_a_known_origin_is_a_note)
{
    begin(JOB_PLAIN_CUDA);
    run("divide", EFFECT_COMPUTE, A, B, HOLDS_NAN);
    reach(SINK_CHECK, B);
    expect_error("nan", "divide");
    ck_assert_str_eq(only_finding_of(SEVERITY_NOTE)->message,
                     "NaN computed by divide reached the check 'sink'");
}
END_TEST

START_TEST(masked_attention_answers_for_its_own_overflow)
{
    begin(JOB_PYTORCH);
    run("mask", EFFECT_MOVE, NONE, A, HOLDS_NEGATIVE_INF);
    run("attention", EFFECT_SOFTMAX, A, B, HOLDS_INF);
    reach(SINK_WEIGHTS, B);
    expect_error("overflow", "attention");
}
END_TEST

START_TEST(overlapping_operands_are_both_known)
{
    begin(JOB_PYTORCH);
    copy("upload", NONE, A, CLEAN);
    struct op op = op_on(stream, "gemm");
    struct axis two_rows = {2, TENSOR_BYTES / 2};
    op_add_exact(&op, view_of_bytes(view_of(A).base, TENSOR_BYTES / 2), DTYPE_F16, READS);
    op_add_exact(&op, view_of_rows(view_of(A).base, 2, two_rows, (struct axis){1, 0}), DTYPE_F16,
                 READS);
    op_add_exact(&op, view_of(B), DTYPE_F16, WRITES);
    issue(&op, B, HOLDS_INF);
    reach(SINK_LOSS, B);
    expect_error("overflow", "gemm");
}
END_TEST

static bool can_wait(struct access input)
{
    struct op op = op_on(stream, "op");
    op.may_scan_after = true;
    op_add(&op, input);
    op_add_exact(&op, view_of(B), DTYPE_F16, WRITES);
    return input_scans_can_wait(&op);
}

START_TEST(only_inputs_that_surely_stay_as_they_are_wait_for_the_outputs_scan)
{
    begin(JOB_PYTORCH);
    struct view end_of_output = view_of_bytes(view_of(B).base + TENSOR_BYTES - 2, 2);
    ck_assert(can_wait((struct access){.view = view_of(A), .direction = READS}));
    ck_assert(!can_wait((struct access){.view = view_of(A), .direction = UPDATES}));
    ck_assert(!can_wait((struct access){.view = end_of_output, .direction = READS}));
    ck_assert(!can_wait(
        (struct access){.view = view_of(A), .direction = READS, .certainty = CERTAINTY_INFERRED}));
}
END_TEST

RUN_TESTS("values", only_inputs_that_surely_stay_as_they_are_wait_for_the_outputs_scan,
          masked_attention_answers_for_its_own_overflow, overlapping_operands_are_both_known,
          a_mask_does_not_explain_an_inf_of_the_other_sign,
          a_copy_of_clean_elements_that_goes_bad_is_corrupted,
          a_copy_of_disputed_bytes_is_not_blamed_on_hardware,
          a_gather_of_unscanned_bytes_is_not_blamed_on_hardware,
          a_reader_that_a_later_write_overtakes_points_to_the_race,
          padding_that_overflows_in_a_cast_is_still_padding,
          a_download_and_an_upload_in_one_batch_are_no_copy,
          a_check_that_meets_a_known_origin_is_a_note, an_overflow_answers_for_all_that_follows,
          softmax_is_blamed_for_a_fully_masked_row,
          softmax_is_not_blamed_for_scores_that_overflowed, an_inf_that_was_filled_in_is_no_origin,
          an_uploaded_nan_is_a_warning_on_the_host_once_it_was_computed_on,
          skipped_steps_are_counted_in_one_note, a_bad_batch_is_traced_through_copies_to_its_upload,
          garbage_in_padding_matters_only_in_the_loss,
          a_nan_that_equals_the_garbage_under_it_keeps_its_origin,
          garbage_that_no_input_explains_stays_garbage, without_a_loss_leaving_the_gpu_is_the_harm,
          a_graph_replay_is_not_blamed_on_the_next_op, garbage_from_a_race_points_to_the_race,
          columns_written_one_by_one_do_not_pile_up,
          known_contents_and_unsafe_memory_are_not_scanned)
