/* Works out which memory a launch reads and writes. Most of it needs the engine's lock. */
#ifndef GUARD_FOOTPRINT_H
#define GUARD_FOOTPRINT_H

#include <limits.h>
#include <string.h>

#include "common/model/op.h"
#include "reducers/operands/iterator_footprint.h"

/* Tries PyTorch's iterator, then its operator's tensors, then the kernel's parameters alone. */
void footprint_of_launch(struct op *op, const struct launch *launch);

/* These four need no lock. */
bool footprint_can_wait(const struct launch *launch);

/* Whether the iterator alone tells the footprint, with no memory map. */
bool footprint_is_iterators(const struct launch *launch);

/* For such a launch. It reads no parameter, unless it needs the constant of a fill. */
void footprint_from_iterator(struct op *op, const struct launch *launch);
bool footprint_needs_constant(const struct kernel *kernel);

static inline const char *launch_bytes_of(const struct launch *launch, size_t index)
{
    return launch->arguments != NULL ? launch->arguments[index]
                                     : launch->packed + launch->kernel->parameters[index].offset;
}

/* The usual sizes are spelt out, so that each is one load. */
static inline uint64_t word_at(const char *bytes, size_t size)
{
    if (size == sizeof(uint32_t)) {
        uint32_t half = 0;
        memcpy(&half, bytes, sizeof(half));
        return half;
    }
    uint64_t word = 0;
    if (size == sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        return word;
    }
    for (size_t i = size; i-- > 0;) {
        word = word << CHAR_BIT | (unsigned char)bytes[i];
    }
    return word;
}

/* Reads an unsigned integer of 1 to 8 bytes from within a parameter; 0 if that is outside it. */
static inline uint64_t launch_read(const struct launch *launch, size_t index, size_t offset,
                                   size_t size)
{
    if (index >= launch->kernel->parameter_count || size > sizeof(uint64_t)) {
        return 0;
    }
    const struct parameter *parameter = &launch->kernel->parameters[index];
    const char *bytes = launch_bytes_of(launch, index);
    return bytes != NULL && offset + size <= parameter->size ? word_at(bytes + offset, size) : 0;
}

static inline uint64_t launch_read_whole(const struct launch *launch, size_t index)
{
    if (index >= launch->kernel->parameter_count) {
        return 0;
    }
    return launch_read(launch, index, 0, launch->kernel->parameters[index].size);
}

/* Whether any aligned word of the parameters is this address. */
bool launch_mentions(const struct launch *launch, uint64_t address);

/* Whether a parameter starts with an inf or a NaN of this float type. */
bool launch_has_nonfinite(const struct launch *launch, size_t parameter, enum dtype dtype);

#endif
