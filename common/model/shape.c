#include "common/model/shape.h"

#include <inttypes.h>

static void sort_by_stride(struct shape *shape, const int64_t *strides)
{
    for (size_t i = 1; i < shape->rank; i++) {
        uint8_t axis = shape->order[i];
        size_t place = i;
        for (; place > 0 && strides[shape->order[place - 1]] > strides[axis]; place--) {
            shape->order[place] = shape->order[place - 1];
        }
        shape->order[place] = axis;
    }
}

static bool has_no_gaps(const struct shape *shape, const int64_t *strides)
{
    uint64_t expected = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        uint8_t axis = shape->order[i];
        if (shape->sizes[axis] > 1 && (uint64_t)strides[axis] != expected) {
            return false;
        }
        expected *= shape->sizes[axis];
    }
    return true;
}

struct shape shape_of_array(const int64_t *sizes, const int64_t *strides, size_t rank)
{
    if (rank > SHAPE_KEPT_RANK) {
        return (struct shape){0};
    }
    struct shape shape = {.is_known = true, .rank = (uint32_t)rank};
    for (size_t i = 0; i < rank; i++) {
        shape.sizes[i] = (uint64_t)sizes[i];
        shape.order[i] = (uint8_t)(rank - 1 - i);
    }
    if (strides != NULL) {
        sort_by_stride(&shape, strides);
        shape.is_known = has_no_gaps(&shape, strides);
    }
    return shape;
}

void shape_locate(const struct shape *shape, uint64_t offset, uint64_t index[SHAPE_KEPT_RANK])
{
    for (size_t i = 0; i < shape->rank; i++) {
        uint8_t axis = shape->order[i];
        index[axis] = offset % shape->sizes[axis];
        offset /= shape->sizes[axis];
    }
}

uint64_t shape_element_count(const struct shape *shape)
{
    uint64_t count = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        count *= shape->sizes[i];
    }
    return count;
}

uint64_t shape_stride(const struct shape *shape, uint32_t axis)
{
    uint64_t stride = 1;
    for (size_t i = 0; i < shape->rank && shape->order[i] != axis; i++) {
        stride *= shape->sizes[shape->order[i]];
    }
    return stride;
}

void text_add_index(struct text *text, const uint64_t *numbers, size_t count)
{
    text_add(text, "[");
    for (size_t i = 0; i < count; i++) {
        text_add(text, "%s%" PRIu64, i > 0 ? ", " : "", numbers[i]);
    }
    text_add(text, "]");
}

void describe_tensor(struct text *text, enum dtype dtype, const struct shape *shape,
                     uint64_t element_count)
{
    text_add(text, "%s", float_format_of(dtype)->name);
    if (shape->is_known) {
        text_add_index(text, shape->sizes, shape->rank);
    } else {
        text_add_index(text, &element_count, 1);
    }
}
