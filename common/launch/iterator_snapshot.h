/* The operands of PyTorch's TensorIterator, as plain data. */
#ifndef GUARD_ITERATOR_SNAPSHOT_H
#define GUARD_ITERATOR_SNAPSHOT_H

#include "common/model/op.h"

enum {
    ITERATOR_MAX_OPERANDS = 12
};

/* An operand is these words, with one stride in bytes for each axis. */
enum {
    OPERAND_DATA,
    OPERAND_USE,
    OPERAND_STRIDES
};

union iterator_word {
    int64_t number;
    uint64_t address;
    struct {
        uint8_t dtype;
        uint8_t element_size;
        uint8_t direction;
    } use;
};

/*
 * The operands in device memory of the iterator that this thread last asked for its output. Most
 * ops make one, so it is packed, and the work on it is left to whoever judges the op.
 */
struct iterator_snapshot {
    uint32_t operand_count;
    uint32_t rank;
    /* The axes' sizes, and then the operands. */
    union iterator_word
        words[SHAPE_MAX_RANK + ITERATOR_MAX_OPERANDS * (OPERAND_STRIDES + SHAPE_MAX_RANK)];
};

static inline size_t iterator_word_of(const struct iterator_snapshot *snapshot, size_t operand)
{
    return snapshot->rank + operand * (OPERAND_STRIDES + snapshot->rank);
}

static inline uint64_t iterator_data_of(const struct iterator_snapshot *snapshot, size_t operand)
{
    return snapshot->words[iterator_word_of(snapshot, operand) + OPERAND_DATA].address;
}

/* The bytes that are in use. */
static inline size_t iterator_snapshot_size(const struct iterator_snapshot *snapshot)
{
    return offsetof(struct iterator_snapshot, words) +
           iterator_word_of(snapshot, snapshot->operand_count) * sizeof(union iterator_word);
}

/* What the kernel does with an operand. Its view is empty if the iterator has no elements. */
void iterator_access_of(const struct iterator_snapshot *snapshot, size_t operand,
                        struct access *access);

#endif
