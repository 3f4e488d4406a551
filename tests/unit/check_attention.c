/* The layouts of memory-efficient attention that no PyTorch in the other suites has. */
#include "reducers/operands/efficient_layout.h"
#include "tests/unit/attention_parameter.h"

enum {
    HEADS = 8,
    HEADS_PER_KEY = 4,
    QUERY_ROW = 512,
    KEY_ROW = 256,
    BATCHES = 3,
    SAVED_SEED = 0x7000,
    GARBAGE = 0xa5
};

START_TEST(garbage_in_the_padding_is_no_group_of_heads)
{
    struct forward given;
    struct forward read;
    memset(&given, GARBAGE, sizeof(given));
    given.heads = HEADS;
    given.has_dropout = 1;
    struct launch launch = launch_with(&given, sizeof(given));
    ck_assert_int_eq(efficient_read_forward(&launch, &read), HEADS);
}
END_TEST

START_TEST(heads_are_grouped_in_a_forward_struct_of_the_old_size)
{
    struct forward given = {.heads = HEADS, .has_dropout = HEADS_PER_KEY};
    struct forward read;
    struct launch launch = launch_with(&given, sizeof(given));
    ck_assert_int_eq(efficient_read_forward(&launch, &read), HEADS / HEADS_PER_KEY);
    ck_assert_int_eq(read.has_dropout, 0);
}
END_TEST

START_TEST(a_group_of_heads_moves_the_rest_of_the_backward_struct_by_a_word)
{
    const struct backward older = {.heads = HEADS, .query_row = QUERY_ROW, .batches = BATCHES};
    const size_t kept = offsetof(struct backward, mask_type);
    const size_t moved = offsetof(struct backward, query_row);
    char given[sizeof(older) + sizeof(uint64_t)] = {0};
    memcpy(given, &older, kept);
    given[kept] = HEADS_PER_KEY;
    given[moved] = 1;
    memcpy(given + moved + sizeof(uint64_t), (const char *)&older + moved, sizeof(older) - moved);

    struct backward read;
    struct launch launch = launch_with(given, sizeof(given));
    ck_assert_int_eq(efficient_read_backward(&launch, &read), HEADS / HEADS_PER_KEY);
    ck_assert_int_eq(read.mask_type, 1);
    ck_assert_int_eq(read.query_row, QUERY_ROW);
    ck_assert_int_eq(read.batches, BATCHES);
}
END_TEST

START_TEST(a_narrow_random_state_moves_the_end_of_the_forward_struct)
{
    const struct forward wide = {.heads = HEADS, .random.is_captured = 1, .saved_seed = SAVED_SEED};
    struct struct_bytes given = bytes_of(&wide, sizeof(wide));
    narrow_random_state(&given, offsetof(struct forward, random));

    struct forward read;
    struct launch launch = launch_with(given.bytes, given.size);
    ck_assert_int_eq(efficient_read_forward(&launch, &read), HEADS);
    ck_assert_int_eq(read.random.is_captured, 1);
    ck_assert_uint_eq(read.saved_seed, SAVED_SEED);
}
END_TEST

static const struct backward WIDE_BACKWARD = {
    .heads = HEADS, .query_row = QUERY_ROW, .key_row = KEY_ROW, .batches = BATCHES};

static void assert_reads_as_wide_backward(const struct struct_bytes *given)
{
    struct backward read;
    struct launch launch = launch_with(given->bytes, given->size);
    ck_assert_int_eq(efficient_read_backward(&launch, &read), HEADS);
    ck_assert_int_eq(read.query_row, QUERY_ROW);
    ck_assert_int_eq(read.key_row, KEY_ROW);
    ck_assert_int_eq(read.batches, BATCHES);
}

START_TEST(a_narrow_random_state_moves_the_end_of_the_backward_struct)
{
    struct struct_bytes given = bytes_of(&WIDE_BACKWARD, sizeof(WIDE_BACKWARD));
    narrow_random_state(&given, offsetof(struct backward, random));
    assert_reads_as_wide_backward(&given);
}
END_TEST

START_TEST(row_strides_of_32_bits_are_widened)
{
    struct struct_bytes given = bytes_of(&WIDE_BACKWARD, sizeof(WIDE_BACKWARD));
    narrow_random_state(&given, offsetof(struct backward, random));
    for (size_t row = offsetof(struct backward, d_bias_row);
         row >= offsetof(struct backward, query_row); row -= sizeof(int64_t)) {
        resize_word(&given, row, sizeof(int32_t));
    }
    assert_reads_as_wide_backward(&given);
}
END_TEST

RUN_TESTS("attention", garbage_in_the_padding_is_no_group_of_heads,
          heads_are_grouped_in_a_forward_struct_of_the_old_size,
          a_group_of_heads_moves_the_rest_of_the_backward_struct_by_a_word,
          a_narrow_random_state_moves_the_end_of_the_forward_struct,
          a_narrow_random_state_moves_the_end_of_the_backward_struct,
          row_strides_of_32_bits_are_widened)
