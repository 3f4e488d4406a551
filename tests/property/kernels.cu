#include "tests/property/kernels.h"

/* The order in which two of these run shows in the result. */
#define DEFINE_KERNEL(octal)                                                   \
    __global__ void mix_##octal(const unsigned *in, unsigned *out, int count)  \
    {                                                                          \
        if (threadIdx.x < count) {                                             \
            out[threadIdx.x] = 3 * out[threadIdx.x] + in[threadIdx.x] + octal; \
        }                                                                      \
    }
#define LIST_KERNEL(octal) reinterpret_cast<const void *>(mix_##octal),

// clang-format off
#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_STEP(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
// clang-format on

EACH_STEP(DEFINE_KERNEL)

const void *kernel_of_step(int step)
{
    static const void *const KERNELS[] = {EACH_STEP(LIST_KERNEL)};
    return KERNELS[step];
}
