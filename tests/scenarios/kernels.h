/* The scenarios' kernels, each behind a function that launches it with <<<>>>. */
#ifndef TESTS_KERNELS_H
#define TESTS_KERNELS_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

void launch_fill(float *out, float value, int count, cudaStream_t stream);
void launch_fill_every(float *out, int stride, float value, int count, cudaStream_t stream);
void launch_fill_labels(int *out, int label, int count, cudaStream_t stream);
void launch_scale(const float *in, float *out, float factor, int count, cudaStream_t stream);
void launch_add(const float *left, const float *right, float *out, int count, cudaStream_t stream);
void launch_divide(const float *left, const float *right, float *out, int count,
                   cudaStream_t stream);
void launch_softmax(const float *in, float *out, int rows, int columns, cudaStream_t stream);

/* Ends when the flag is raised, or else sets gave_up after some seconds. Then fills out. */
void launch_spin(const int *flag, int *gave_up, float *out, int count, cudaStream_t stream);
void launch_raise(int *flag, cudaStream_t stream);

/* Each writes the root of a number to the first element of a buffer whose address lies in memory.
 */
void launch_root_through_pointers(float **table, float number, cudaStream_t stream);
void launch_root_through_integers(const unsigned long long *table, float number,
                                  cudaStream_t stream);
void launch_root_through_struct(float **table, float number, cudaStream_t stream);

/* The same in a kernel that is named like NCCL's, and is given its output. */
void launch_nccl_root(float *out, float number, cudaStream_t stream);

/* For the launch calls that take a kernel's address. */
const void *scale_kernel(void);

#ifdef __cplusplus
}
#endif

#endif
