/* The input is a cubin, or else PTX. */
#include "interpose/kernels/cubin_ptx.h"
#include "interpose/kernels/pointer_uses.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span image = input_of(bytes, size);
    struct span ptx = ptx_in_cubin(image);
    assert(ptx.length == 0 ||
           (image.start <= ptx.start && ptx.start + ptx.length <= image.start + image.length));
    struct pointer_uses uses = pointer_uses_in(ptx.length > 0 ? ptx : image);
    assert((uses.loaded | uses.stored) >> MAX_TRACED_PARAMETERS == 0);
    return 0;
}
