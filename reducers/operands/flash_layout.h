/* The parameters of FlashAttention 2, with the layout of Flash_fwd_params and Flash_bwd_params. */
#ifndef GUARD_FLASH_LAYOUT_H
#define GUARD_FLASH_LAYOUT_H

#include "reducers/operands/attention.h"

enum {
    QUERY,
    KEY,
    VALUE,
    INPUT_COUNT,
    NEW_KEY_STRIDES = 6
};

struct forward {
    uint64_t inputs[INPUT_COUNT];
    int64_t batch_strides[INPUT_COUNT], row_strides[INPUT_COUNT], head_strides[INPUT_COUNT];
    int32_t heads, key_heads, heads_for_each_key;
    uint64_t output, split_outputs;
    int64_t output_batch, output_row, output_head;
    uint64_t weights, log_sums, split_log_sums;
    int32_t batches, queries, keys, new_keys, width;
    int32_t rounded_queries, rounded_keys, rounded_width, rotary_width, all_queries;
    float scale, scale_log2;
    uint64_t query_starts, key_starts, key_padding, key_lengths, block_mask;
    uint64_t new_key, new_value;
    int64_t new_strides[NEW_KEY_STRIDES];
    uint64_t rotary_cosines, rotary_sines, cache_indices, page_table;
    int64_t page_table_batch;
    int32_t page_size;
    float keep_probability;
    uint8_t keep_threshold;
    float dropout_scale, dropout_softmax_scale;
    int32_t window_left, window_right;
    float soft_cap;
    struct random_state random;
    uint64_t saved_random;
    uint8_t is_bf16, is_causal, has_cumulative_keys, has_interleaved_rotary;
    int32_t splits;
    uint64_t slopes;
    int64_t slopes_batch;
    uint8_t has_unpadded_log_sums, has_swapped_groups;
};

struct backward {
    struct forward forward;
    uint64_t d_output, d_inputs[INPUT_COUNT], d_sums[INPUT_COUNT];
    int64_t d_output_batch, d_output_row, d_output_head;
    int64_t batch_strides[INPUT_COUNT], row_strides[INPUT_COUNT], head_strides[INPUT_COUNT];
    uint64_t delta;
    uint8_t is_deterministic;
    int64_t split_stride;
};

/* Size is that of the forward part or of the whole. False for a layout that is not known. */
bool flash_read_parameters(const struct launch *launch, struct backward *p, size_t size);

#endif
