/* A kernel's first parameter, where it is a struct whose layout differs between releases. */
#ifndef GUARD_STRUCT_PARAMETER_H
#define GUARD_STRUCT_PARAMETER_H

#include "reducers/operands/footprint.h"

/* A word of our struct that takes another number of bytes in the kernel's. */
struct resized_word {
    size_t offset;
    size_t size; /* if it is 0 or more than a word, the word reads as 0 */
};

/* In the order of their offsets. */
struct resizings {
    const struct resized_word *words;
    size_t count;
};

#define RESIZINGS(array) {array, COUNT_OF(array)}

/* Fills a struct of whole words, if the parameter has the very size that the resizings give. */
bool launch_read_resized(const struct launch *launch, void *into, size_t size,
                         struct resizings resizings);

static inline bool launch_read_struct(const struct launch *launch, void *into, size_t size)
{
    return launch_read_resized(launch, into, size, (struct resizings){NULL, 0});
}

#endif
