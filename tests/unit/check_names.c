/* Kernel names, number formats and text. */
#include "common/launch/kernel_name.h"
#include "tests/unit/fixture.h"

enum {
    MAX_PARAMETERS = 8,
    TEXT_SIZE = 64
};

static struct kernel described(const char *symbol, size_t parameter_count)
{
    static struct parameter parameters[MAX_PARAMETERS];
    struct kernel kernel = {.parameter_count = parameter_count, .parameters = parameters};
    kernel_describe(&kernel, symbol);
    return kernel;
}

START_TEST(a_signature_types_the_parameters)
{
    /* scale(__half const*, float*, int, double, Options) */
    struct kernel kernel = described("_Z5scalePK6__halfPfid7Options", 5);
    ck_assert_str_eq(kernel.name, "scale");
    const struct parameter *parameters = kernel.parameters;
    ck_assert(parameters[0].kind == PARAMETER_POINTER && parameters[0].points_to_const);
    ck_assert_int_eq(parameters[0].element.dtype, DTYPE_F16);
    ck_assert(parameters[1].kind == PARAMETER_POINTER && !parameters[1].points_to_const);
    ck_assert_int_eq(parameters[1].element.dtype, DTYPE_F32);
    ck_assert_int_eq(parameters[2].kind, PARAMETER_INTEGER);
    ck_assert_int_eq(parameters[3].kind, PARAMETER_FLOAT);
    ck_assert_int_eq(parameters[4].kind, PARAMETER_AGGREGATE);
}
END_TEST

START_TEST(sums_of_halves_are_floats_wherever_the_trait_lives)
{
    const char *types[] = {"at::AccumulateType<c10::Half, true>::type",
                           "torch::headeronly::AccumulateType<c10::Half, true>::type"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct span type = {types[i], strlen(types[i])};
        ck_assert_int_eq(element_of_type(type).dtype, DTYPE_F32);
    }
}
END_TEST

START_TEST(an_array_of_pointers_holds_no_floats)
{
    /* gather(float const* const*) */
    ck_assert_int_eq(described("_Z6gatherPKPKf", 1).parameters[0].element.dtype, DTYPE_UNKNOWN);
}
END_TEST

START_TEST(a_signature_that_disagrees_with_the_layout_is_not_used)
{
    ck_assert_int_eq(described("_Z5scalePfi", 3).parameters[0].kind, PARAMETER_UNTYPED);
}
END_TEST

START_TEST(a_generic_kernel_is_named_after_its_functor)
{
    const char *symbol =
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIfffNS0_"
        "15binary_internal10MulFunctorIfEEEESt5arrayIPcLm3EEEEviT0_T1_";
    ck_assert_str_eq(described(symbol, 3).name, "vectorized_elementwise_kernel<MulFunctor>");
    ck_assert_str_eq(described("_ZN12_GLOBAL__N_14fillIfLi2EEEvPT_", 1).name, "fill");
    ck_assert_str_eq(described("triton_poi_fused_add_0", 0).name, "triton_poi_fused_add_0");
    ck_assert_str_eq(described("_Znot_mangled", 0).name, "_Znot_mangled");
}
END_TEST

START_TEST(formats_end_where_their_standards_say)
{
    const struct {
        enum dtype dtype;
        double largest;
    } LIMITS[] = {{DTYPE_F16, 65504},          {DTYPE_F8_E4M3, 448},
                  {DTYPE_F8_E5M2, 57344},      {DTYPE_BF16, 0x1.fep+127},
                  {DTYPE_F32, 0x1.fffffep127}, {DTYPE_F64, 0x1.fffffffffffffp1023}};
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        uint64_t bits = float_format_of(LIMITS[i].dtype)->first_nonfinite - 1;
        ck_assert(float_magnitude(LIMITS[i].dtype, bits) == LIMITS[i].largest);
    }
    ck_assert(float_magnitude(DTYPE_F16, 1) == 0x1p-24);
}
END_TEST

START_TEST(json_strings_are_valid_whatever_the_bytes)
{
    char storage[TEXT_SIZE];
    struct text text = TEXT_IN(storage);
    text_add_json(&text, "a\"\\\n\xc3\xa9\xff\xed\xa0\x80\xc3");
    ck_assert_str_eq(storage, "\"a\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\"");
}
END_TEST

START_TEST(a_full_text_is_cut_and_still_ends_its_line)
{
    char storage[sizeof("abc\n")];
    struct text text = TEXT_IN(storage);
    text_add(&text, "abcdef");
    text_end_line(&text);
    ck_assert_str_eq(storage, "abc\n");
}
END_TEST

RUN_TESTS("names", a_signature_types_the_parameters, an_array_of_pointers_holds_no_floats,
          sums_of_halves_are_floats_wherever_the_trait_lives,
          a_signature_that_disagrees_with_the_layout_is_not_used,
          a_generic_kernel_is_named_after_its_functor, formats_end_where_their_standards_say,
          json_strings_are_valid_whatever_the_bytes, a_full_text_is_cut_and_still_ends_its_line)
