/* The parameters of memory-efficient attention. The structs have the layout of its Params. */
#ifndef GUARD_EFFICIENT_LAYOUT_H
#define GUARD_EFFICIENT_LAYOUT_H

#include "reducers/operands/attention.h"

struct forward {
    uint64_t query, key, value, bias;
    uint64_t query_starts, key_starts, key_lengths;
    uint32_t diagonal_offset;
    uint64_t output, output_scratch, log_sums;
    int32_t window;
    float scale;
    int32_t width, value_width, queries, keys, all_keys;
    uint8_t mask_type;
    int32_t query_row, key_row, value_row, bias_row, output_row;
    int32_t query_head, key_head, value_head;
    int64_t bias_head;
    int64_t query_batch, key_batch, value_batch, bias_batch;
    int32_t batches, heads;
    uint8_t has_dropout;
    uint64_t dropout_offset;
    float dropout;
    struct random_state random;
    uint64_t saved_offset, saved_seed;
};

struct backward {
    uint64_t query, key, value, bias, log_sums, output, d_output, delta;
    uint64_t query_starts, key_starts;
    uint64_t d_query, d_key, d_value, d_bias;
    uint64_t scratch, value_scratch, query_scratch;
    int32_t window;
    float scale;
    int32_t width, value_width, queries, keys, heads;
    uint8_t mask_type;
    int64_t query_row, key_row, value_row, bias_row, d_output_row, d_bias_row;
    int8_t packing; /* 3 when the three gradients share their rows */
    struct random_state random;
    uint64_t dropout_offset;
    float dropout;
    int64_t output_head;
    int32_t query_head, key_head, value_head;
    int64_t bias_head;
    int64_t output_batch, query_batch, key_batch, value_batch, bias_batch;
    int64_t log_sums_batch, log_sums_head, delta_batch, delta_head;
    int32_t batches;
    int16_t key_splits;
    int64_t d_output_batch, d_query_batch, d_key_batch, d_value_batch, d_bias_batch;
    int64_t d_output_head, d_query_head, d_key_head, d_value_head, d_bias_head;
};

/* These return the number of key heads, or 0 for a layout that is not known. */
int32_t efficient_read_forward(const struct launch *launch, struct forward *p);
int32_t efficient_read_backward(const struct launch *launch, struct backward *p);

#endif
