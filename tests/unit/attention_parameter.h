/* Makes the parameter of an attention kernel as another release of PyTorch lays it out. */
#ifndef GUARD_TESTS_ATTENTION_PARAMETER_H
#define GUARD_TESTS_ATTENTION_PARAMETER_H

#include "reducers/operands/attention.h"
#include "tests/unit/fixture.h"

enum {
    LARGEST_STRUCT = 1024
};

struct struct_bytes {
    char bytes[LARGEST_STRUCT];
    size_t size;
};

static inline struct struct_bytes bytes_of(const void *fields, size_t size)
{
    struct struct_bytes copy = {.size = size};
    memcpy(copy.bytes, fields, size);
    return copy;
}

/* This moves what follows, so resize the later words first. */
static inline void resize_word(struct struct_bytes *given, size_t offset, size_t size)
{
    size_t rest = offset + sizeof(uint64_t);
    memmove(given->bytes + offset + size, given->bytes + rest, given->size - rest);
    given->size = given->size + size - sizeof(uint64_t);
}

static inline void narrow_random_state(struct struct_bytes *given, size_t state)
{
    resize_word(given, state + offsetof(struct random_state, is_captured), sizeof(uint32_t));
    resize_word(given, state + offsetof(struct random_state, offset_in_graph), sizeof(uint32_t));
}

static inline struct launch launch_with(const void *bytes, size_t size)
{
    static struct parameter parameter;
    static struct kernel kernel = {.parameters = &parameter, .parameter_count = 1};
    parameter.size = size;
    return (struct launch){.kernel = &kernel, .packed = bytes, .packed_size = size};
}

#endif
