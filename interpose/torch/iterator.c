/* The iterator's layout is private, so it is found by inspection and checked at every use. */
#include "interpose/torch/iterator.h"

#include <stdatomic.h>

#include "common/results/lost_hooks.h"
#include "interpose/operators/scalar_type.h"

enum {
    SHAPE_OFFSET = 8, /* the first member, after the virtual table */
    OPERANDS_SEARCH_END = 400,
    INLINE_OPERANDS = 4,
    INLINE_STRIDES = 6,
    OPERAND_SIZE_LIMIT = 256,
    WORD = sizeof(uint64_t),
};

/* c10::SmallVector. Until it outgrows them, its items follow this header. */
struct small_vector {
    const void *items;
    uint32_t count;
    uint32_t capacity;
};

/* The start of at::OperandInfo. */
struct operand_info {
    const void *data;
    struct small_vector strides;
    int64_t inline_strides[INLINE_STRIDES];
    int8_t device_type;
    int8_t device_index;
    uint8_t has_device;
    uint8_t target_type;
    uint8_t current_type;
    uint8_t is_output;
    uint8_t will_resize;
    uint8_t is_read_write;
};

READ_MOSTLY static atomic_size_t operands_offset;
READ_MOSTLY static atomic_size_t operand_size;

static bool is_inline(const struct small_vector *vector, uint32_t capacity)
{
    return vector->items == vector + 1 && vector->capacity == capacity && vector->count <= capacity;
}

/* Only an iterator with few operands shows where they are kept; others wait for one. */
SLOW_PATH static const struct small_vector *find_operands(const char *iterator,
                                                          data_ptr_function data_ptr)
{
    for (size_t offset = SHAPE_OFFSET; operands_offset == 0 && offset < OPERANDS_SEARCH_END;
         offset += WORD) {
        const struct small_vector *vector = (const void *)(iterator + offset);
        if (is_inline(vector, INLINE_OPERANDS) && vector->count > 0 &&
            ((const struct operand_info *)vector->items)->data == data_ptr(iterator, 0)) {
            operands_offset = offset;
        }
    }
    return operands_offset != 0 ? (const void *)(iterator + operands_offset) : NULL;
}

SLOW_PATH static bool find_operand_size(const struct small_vector *operands,
                                        const void *second_data)
{
    for (size_t size = sizeof(struct operand_info);
         operand_size == 0 && size < OPERAND_SIZE_LIMIT && is_inline(operands, INLINE_OPERANDS);
         size += WORD) {
        const struct operand_info *second = (const void *)((const char *)operands->items + size);
        if (second->data == second_data && is_inline(&second->strides, INLINE_STRIDES)) {
            operand_size = size;
        }
    }
    return operand_size != 0;
}

static bool is_plausible(const struct operand_info *info, uint32_t rank)
{
    return info->strides.count == rank && info->has_device <= 1 && info->is_output <= 1 &&
           info->is_read_write <= 1;
}

static void copy_numbers(union iterator_word *words, const struct small_vector *numbers)
{
    const int64_t *items = numbers->items;
    for (uint32_t i = 0; i < numbers->count; i++) {
        words[i].number = items[i];
    }
}

static bool read_operand(const struct operand_info *info, union iterator_word *words)
{
    struct element element = element_of_scalar_type(info->current_type);
    enum direction of_output = info->is_read_write ? UPDATES : WRITES;
    words[OPERAND_DATA].address = (uintptr_t)info->data;
    words[OPERAND_USE] = (union iterator_word){
        .use = {element.dtype, element.size, info->is_output ? of_output : READS}};
    copy_numbers(words + OPERAND_STRIDES, &info->strides);
    return element.size != 0;
}

static uint32_t read_operands(const void *iterator, const void *first_data,
                              data_ptr_function data_ptr, struct iterator_snapshot *snapshot)
{
    const struct small_vector *shape = (const void *)((const char *)iterator + SHAPE_OFFSET);
    const struct small_vector *operands =
        operands_offset != 0 ? (const void *)((const char *)iterator + operands_offset)
                             : find_operands(iterator, data_ptr);
    if (operands == NULL || operands->count > ITERATOR_MAX_OPERANDS ||
        shape->count > SHAPE_MAX_RANK ||
        (operands->count > 1 && operand_size == 0 &&
         !find_operand_size(operands, data_ptr(iterator, 1)))) {
        return 0;
    }
    snapshot->rank = shape->count;
    copy_numbers(snapshot->words, shape);
    uint32_t count = 0;
    for (uint32_t i = 0; i < operands->count; i++) {
        const struct operand_info *info =
            (const void *)((const char *)operands->items + i * operand_size);
        /* The other operands' addresses are held against the launch's parameters. */
        if (!is_plausible(info, shape->count) || (i == 0 && info->data != first_data)) {
            torch_hook_lose(HOOK_ITERATOR, "an operand does not match its iterator");
            return 0;
        }
        if (info->has_device && info->device_type == TORCH_DEVICE_CUDA &&
            !read_operand(info, &snapshot->words[iterator_word_of(snapshot, count++)])) {
            return 0;
        }
    }
    return count;
}

void iterator_take_snapshot(const void *iterator, const void *first_data,
                            data_ptr_function data_ptr, struct iterator_snapshot *snapshot)
{
    snapshot->operand_count = torch_hook_is_lost(HOOK_ITERATOR)
                                  ? 0
                                  : read_operands(iterator, first_data, data_ptr, snapshot);
}
