/* What the fused attention kernels share. Each takes one struct of pointers, sizes and strides. */
#ifndef GUARD_ATTENTION_H
#define GUARD_ATTENTION_H

#include "reducers/operands/struct_parameter.h"

/* at::PhiloxCudaState. */
struct random_state {
    uint64_t seed;
    uint64_t offset;
    uint64_t offset_in_graph;
    uint8_t is_captured; /* no bool, here or in any struct that is copied: any byte may come */
};

/* In older releases of PyTorch, the last two share a word. */
#define NARROW_OFFSET_IN_GRAPH(type) {offsetof(type, random.offset_in_graph), sizeof(uint32_t)}
#define NARROW_IS_CAPTURED(type) {offsetof(type, random.is_captured), sizeof(uint32_t)}
#define NARROW_RANDOM_STATE(type) NARROW_OFFSET_IN_GRAPH(type), NARROW_IS_CAPTURED(type)

struct attention {
    struct op *op;
    uint64_t batches;
    bool is_ragged; /* the lengths of the sequences are in device memory */
};

/* Rows of contiguous elements, for each head of each batch. Strides count elements. */
struct head_rows {
    uint64_t data;
    struct element element;
    int64_t heads, rows, columns;
    int64_t batch_stride, head_stride, row_stride;
};

/* A product of a launch's numbers. Past the largest stride it stays there, and so fits no tensor.
 */
static inline int64_t stride_of(int64_t count, int64_t unit)
{
    int64_t product = 0;
    return __builtin_mul_overflow(count, unit, &product) ? INT64_MAX : product;
}

/* Leaves out a null pointer. */
void attention_add(const struct attention *attention, struct head_rows array,
                   enum direction direction, enum certainty certainty);

#endif
