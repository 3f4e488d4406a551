/* The input is a version as nvcc or PyTorch tells it to the doctor. */
#include <stdlib.h>

#include "command/doctor/checks/checks.h"
#include "tests/fuzz/input.h"

/* A number that no release could have must not come out as one that does exist. */
static void check(struct version version, const char *text)
{
    assert(version.major >= 0 && version.minor >= 0 && version.patch >= 0);
    assert(version.major == 0 || version.major == strtoll(text, NULL, DECIMAL));
    assert(!is_older(version, version));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span input = input_of(bytes, size);
    char *text = take_string(&input, '\0');
    check(version_from(text), text);
    free(text);
    return 0;
}
