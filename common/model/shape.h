/* A tensor's sizes, and where its elements lie. */
#ifndef GUARD_SHAPE_H
#define GUARD_SHAPE_H

#include "common/base/text.h"
#include "common/model/dtype.h"

enum {
    SHAPE_KEPT_RANK = 6
};

struct shape {
    bool is_known;
    uint32_t rank;
    uint64_t sizes[SHAPE_KEPT_RANK];
    uint8_t order[SHAPE_KEPT_RANK]; /* the axes by rising stride */
};

struct tensor {
    struct element element;
    uint64_t bytes; /* 0 until a tensor is born in the block */
    struct shape shape;
};

/* Not known for an array with gaps or too many axes. Without strides the last axis is dense. */
struct shape shape_of_array(const int64_t *sizes, const int64_t *strides, size_t rank);

/* The index along each axis of the element that comes at this offset in memory. */
void shape_locate(const struct shape *shape, uint64_t offset, uint64_t index[SHAPE_KEPT_RANK]);

uint64_t shape_element_count(const struct shape *shape);

/* In elements. */
uint64_t shape_stride(const struct shape *shape, uint32_t axis);

/* "[4, 512]" */
void text_add_index(struct text *text, const uint64_t *numbers, size_t count);

/* "fp16[4, 512]", or with no shape "fp16[2048]". */
void describe_tensor(struct text *text, enum dtype dtype, const struct shape *shape,
                     uint64_t element_count);

#endif
