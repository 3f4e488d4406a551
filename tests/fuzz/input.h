/* What the fuzz targets share. Each target is a program that libFuzzer drives. */
#ifndef GUARD_FUZZ_INPUT_H
#define GUARD_FUZZ_INPUT_H

#include <assert.h>

#include "common/loader/demangle.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline struct span input_of(const uint8_t *bytes, size_t size)
{
    return (struct span){(const char *)bytes, size};
}

/* Takes off the input all that comes before the next separator, and the separator. */
struct span take_part(struct span *input, char separator);

/* The same as a string with no room to spare, so that a read past its end shows. Free it. */
char *take_string(struct span *input, char separator);

/* A folder in memory, if there is one, that is removed at exit. */
const char *scratch_folder(void);

void write_file(const char *path, struct span contents);

#endif
