/* The layouts of flash attention that no PyTorch in the other suites has. */
#include "reducers/operands/flash_layout.h"
#include "tests/unit/attention_parameter.h"

enum {
    KEY_LENGTHS = 0x5000,
    SAVED_RANDOM = 0x6000,
    D_OUTPUT = 0x7000,
    SPLITS = 3,
    NO_WINDOW = -1
};

static const struct backward CURRENT = {.forward = {.key_lengths = KEY_LENGTHS,
                                                    .keep_probability = 0.5F,
                                                    .dropout_scale = 2,
                                                    .window_left = NO_WINDOW,
                                                    .window_right = NO_WINDOW,
                                                    .saved_random = SAVED_RANDOM,
                                                    .splits = SPLITS},
                                        .d_output = D_OUTPUT};

static struct backward read_known(const struct struct_bytes *given)
{
    struct backward read;
    struct launch launch = launch_with(given->bytes, given->size);
    ck_assert(flash_read_parameters(&launch, &read, sizeof(read)));
    ck_assert_uint_eq(read.forward.key_padding, 0);
    ck_assert_uint_eq(read.forward.key_lengths, KEY_LENGTHS);
    ck_assert_int_eq(read.forward.window_left, NO_WINDOW);
    ck_assert_int_eq(read.forward.splits, SPLITS);
    ck_assert_uint_eq(read.d_output, D_OUTPUT);
    return read;
}

static void lay_out_as_2_5(struct struct_bytes *given)
{
    resize_word(given, offsetof(struct forward, saved_random), 2 * sizeof(uint64_t));
    narrow_random_state(given, offsetof(struct forward, random));
    resize_word(given, offsetof(struct forward, key_padding), 0);
}

START_TEST(the_layouts_of_2_5_and_2_7_have_one_size_and_are_told_apart)
{
    struct struct_bytes of_2_5 = bytes_of(&CURRENT, sizeof(CURRENT));
    struct struct_bytes of_2_7 = of_2_5;
    lay_out_as_2_5(&of_2_5);
    narrow_random_state(&of_2_7, offsetof(struct forward, random));
    ck_assert_uint_eq(of_2_5.size, of_2_7.size);
    ck_assert_uint_eq(read_known(&of_2_5).forward.saved_random, 0);
    ck_assert_uint_eq(read_known(&of_2_7).forward.saved_random, SAVED_RANDOM);
}
END_TEST

START_TEST(the_forward_part_of_2_4_ends_a_word_earlier)
{
    struct struct_bytes given = bytes_of(&CURRENT, sizeof(CURRENT));
    resize_word(&given, offsetof(struct forward, has_unpadded_log_sums), 0);
    lay_out_as_2_5(&given);
    ck_assert_int_eq(read_known(&given).forward.has_unpadded_log_sums, 0);
}
END_TEST

START_TEST(a_known_size_with_fields_out_of_place_is_refused)
{
    struct struct_bytes given = bytes_of(&CURRENT, sizeof(CURRENT));
    resize_word(&given, offsetof(struct forward, slopes), 0);
    resize_word(&given, offsetof(struct forward, output), 2 * sizeof(uint64_t));

    struct backward read;
    struct launch launch = launch_with(given.bytes, given.size);
    ck_assert(!flash_read_parameters(&launch, &read, sizeof(read)));
}
END_TEST

RUN_TESTS("flash", the_layouts_of_2_5_and_2_7_have_one_size_and_are_told_apart,
          the_forward_part_of_2_4_ends_a_word_earlier,
          a_known_size_with_fields_out_of_place_is_refused)
