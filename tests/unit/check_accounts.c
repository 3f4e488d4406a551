/* What a finding says of a bad value besides its origin, and the notes on finite values. */
#include "reducers/values/scaling.h"
#include "reducers/values/scan_plan.h"
#include "tests/unit/tensors.h"

/* Bit patterns of fp16. */
enum {
    HALF = 0x3800,
    ONE = 0x3c00,
    TWO = 0x4000,
    HALF_OF_RANGE = 0x7800,
    LARGEST = 0x7bff,
    ELEMENTS = TENSOR_BYTES / 2,
};

static void finite_between(uint64_t abs_min, uint64_t abs_max)
{
    finite_part = (struct scan_result){.abs_min = abs_min, .abs_max = abs_max};
}

START_TEST(frames_are_the_last_ops_up_to_the_origin)
{
    begin(JOB_PYTORCH);
    recent_ops_set_depth(2);
    finite_between(HALF, ONE);
    run("first", EFFECT_COMPUTE, A, B, CLEAN);
    struct view weight = view_of(B);
    plan_note_weight(&weight);
    run("cast", EFFECT_CONVERT, B, C, CLEAN);
    finite_between(ONE, TWO);
    run("gemm", EFFECT_COMPUTE, C, D, HOLDS_INF);
    run("later", EFFECT_COMPUTE, D, A, HOLDS_NAN);
    reach(SINK_LOSS, A);

    const struct finding *finding = only_finding_of(SEVERITY_ERROR);
    ck_assert_uint_eq(finding->frame_count, 2);
    ck_assert_str_eq(finding->frames[0]->label.name, "cast");
    const struct op_summary *origin = finding->frames[1];
    ck_assert_uint_eq(origin->tensor_count, 2);
    const struct tensor_summary *input = &origin->tensors[0];
    const struct tensor_summary *output = &origin->tensors[1];
    ck_assert(input->role == ROLE_WEIGHT && input->extent == EXTENT_EXACT);
    ck_assert(input->abs_min == 1.0 / 2 && input->abs_max == 1 && input->inf_count == 0);
    ck_assert(output->role == ROLE_OUTPUT && output->element_count == ELEMENTS);
    ck_assert(output->abs_min == 1 && output->abs_max == 2 && output->inf_count == 1);
}
END_TEST

START_TEST(a_slice_does_not_pass_for_the_whole_that_was_scanned)
{
    begin(JOB_PYTORCH);
    recent_ops_set_depth(1);
    run("whole", EFFECT_COMPUTE, A, B, CLEAN);
    struct op op = op_on(stream, "slice");
    op_add_exact(&op, view_of_bytes(view_of(B).base, TENSOR_BYTES / 2), DTYPE_F16, READS);
    op_add_exact(&op, view_of(C), DTYPE_F16, WRITES);
    issue(&op, C, HOLDS_NAN);
    reach(SINK_LOSS, C);
    const struct tensor_summary *input = &only_finding_of(SEVERITY_ERROR)->frames[0]->tensors[0];
    ck_assert(input->extent == EXTENT_WIDER && input->element_count == ELEMENTS / 2);
}
END_TEST

START_TEST(a_long_path_keeps_its_start_and_its_end)
{
    enum {
        MODULES = FINDING_MAX_HOPS + 3
    };
    static struct module modules[MODULES];
    begin(JOB_PYTORCH);
    for (size_t i = 0; i < MODULES; i++) {
        test_scope.module = &modules[i];
        run("enter", EFFECT_COMPUTE, A, B, HOLDS_NAN);
        run("leave", EFFECT_COMPUTE, B, A, HOLDS_NAN);
    }
    reach(SINK_LOSS, A);
    const struct finding_path *path = &only_finding_of(SEVERITY_ERROR)->path;
    ck_assert_uint_eq(path->hop_count, FINDING_MAX_HOPS);
    ck_assert_uint_eq(path->omitted_hops, 3);
    ck_assert_ptr_eq(path->hops[1].scope.module, &modules[1]);
    ck_assert_ptr_eq(path->hops[FINDING_MAX_HOPS - 1].scope.module, &modules[MODULES - 1]);
}
END_TEST

static void scaled_step(double scale, bool is_skipped)
{
    test_scope.phase = PHASE_BACKWARD;
    run("masked out", EFFECT_COMPUTE, A, D, HOLDS_INF);
    run("gradient", EFFECT_COMPUTE, A, B, is_skipped ? HOLDS_INF : CLEAN);
    test_scope.phase = PHASE_OPTIMIZER;
    run("unscale", EFFECT_COMPUTE, B, B, is_skipped ? HOLDS_INF : CLEAN);
    struct op op = op_on(stream, "scaler");
    struct op_label label = label_of(&op);
    scaling_note_step((struct scaler_step){.scale = scale, .is_skipped = is_skipped}, &label);
    test_step++;
}

START_TEST(a_scaler_is_stuck_only_once_it_cannot_help)
{
    const int first_power = 32;
    begin(JOB_PYTORCH);
    scaled_step(1, false);
    for (int power = first_power; power > 0; power--) {
        scaled_step((double)(1ULL << power), true);
    }
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
    scaled_step(1, true);
    scaled_step(1, true);
    expect_error("stuck-loss-scaler", "gradient");
    ck_assert_uint_eq(only_finding_of(SEVERITY_ERROR)->last_clean_step, 1);
}
END_TEST

START_TEST(a_fixed_scale_may_skip_now_and_then_but_not_for_good)
{
    const double scale = 1024;
    const int tolerated = 15;
    begin(JOB_PYTORCH);
    for (int step = 0; step < 2 * tolerated + 1; step++) {
        scaled_step(scale, step != tolerated);
    }
    ck_assert_uint_eq(findings_of(SEVERITY_ERROR), 0);
    scaled_step(scale, true);
    expect_error("stuck-loss-scaler", "gradient");
}
END_TEST

START_TEST(headroom_is_noted_where_it_shrinks_and_not_in_masks)
{
    begin(JOB_PYTORCH);
    finite_between(ONE, ONE);
    run("first", EFFECT_COMPUTE, D, A, CLEAN);
    finite_between(0, LARGEST);
    run("mask", EFFECT_COMPUTE, A, B, CLEAN);
    finite_between(ONE, HALF_OF_RANGE);
    run("grow", EFFECT_COMPUTE, A, B, CLEAN);
    run("stay", EFFECT_COMPUTE, B, C, CLEAN);
    test_scope.phase = PHASE_BACKWARD;
    run("scaled gradient", EFFECT_COMPUTE, A, B, CLEAN);
    const struct finding *note = only_finding_of(SEVERITY_NOTE);
    ck_assert_str_eq(note->message, "the output of grow has reached 50% of fp16's limit");
}
END_TEST

START_TEST(underflow_is_told_from_sparseness)
{
    begin(JOB_PYTORCH);
    test_scope.phase = PHASE_BACKWARD;
    finite_between(0, ONE);
    finite_part.zero_count = ELEMENTS - 1;
    run("sparse", EFFECT_COMPUTE, A, B, CLEAN);
    ck_assert_uint_eq(finding_total, 0);
    finite_part.zero_count = ELEMENTS / 4;
    finite_part.subnormal_count = ELEMENTS / 2;
    run("tiny", EFFECT_COMPUTE, A, B, CLEAN);
    ck_assert(only_finding_of(SEVERITY_NOTE)->share == 3.0 / 4);
    finite_between(1, 1);
    run("scale down", EFFECT_MOVE, B, C, CLEAN);
    finite_part = (struct scan_result){.zero_count = ELEMENTS};
    run("flushed", EFFECT_COMPUTE, C, D, CLEAN);
    ck_assert_uint_eq(finding_total, 2);
    ck_assert(findings[1].share == 1);
}
END_TEST

START_TEST(an_element_is_located_whatever_the_layout)
{
    const int64_t sizes[] = {2, 3, 4};
    const int64_t channels_last[] = {12, 1, 3};
    const int64_t with_gaps[] = {24, 4, 1};
    const uint64_t offset = 12 + 2 * 1 + 1 * 3;
    uint64_t index[SHAPE_KEPT_RANK];
    struct shape shape = shape_of_array(sizes, channels_last, 3);
    shape_locate(&shape, offset, index);
    ck_assert(shape.is_known && index[0] == 1 && index[1] == 2 && index[2] == 1);
    shape = shape_of_array(sizes, NULL, 3);
    shape_locate(&shape, offset, index);
    ck_assert(index[0] == 1 && index[1] == 1 && index[2] == 1);
    ck_assert(!shape_of_array(sizes, with_gaps, 3).is_known);
}
END_TEST

START_TEST(a_name_cannot_drive_a_terminal)
{
    char storage[FINDING_TEXT_SIZE];
    struct text text = TEXT_IN(storage);
    text_add_printable(&text, "a\x1b[m\xc2\x9bm\xc2\xb5");
    ck_assert_str_eq(storage, "a?[m?m\xc2\xb5");
}
END_TEST

RUN_TESTS("accounts", a_name_cannot_drive_a_terminal, frames_are_the_last_ops_up_to_the_origin,
          a_slice_does_not_pass_for_the_whole_that_was_scanned,
          a_long_path_keeps_its_start_and_its_end, a_scaler_is_stuck_only_once_it_cannot_help,
          a_fixed_scale_may_skip_now_and_then_but_not_for_good,
          headroom_is_noted_where_it_shrinks_and_not_in_masks, underflow_is_told_from_sparseness,
          an_element_is_located_whatever_the_layout)
