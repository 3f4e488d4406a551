#ifndef TESTS_PROPERTY_KERNELS_H
#define TESTS_PROPERTY_KERNELS_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Takes (const unsigned *in, unsigned *out, int count). Each step has a kernel of its own, since
 * the guard leaves one kernel on two streams undecided.
 */
const void *kernel_of_step(int step);

#ifdef __cplusplus
}
#endif

#endif
