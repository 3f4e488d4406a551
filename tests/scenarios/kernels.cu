#include "tests/scenarios/kernels.h"

constexpr int BLOCK_THREADS = 64;
constexpr long long SPIN_CYCLES = 4000000000;

static int blocks_for(int count)
{
    return (count + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

static __device__ int thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void fill(float *out, float value, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i] = value;
    }
}

__global__ void fill_every(float *out, int stride, float value, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i * stride] = value;
    }
}

__global__ void fill_labels(int *out, int label, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i] = label;
    }
}

__global__ void scale(const float *in, float *out, float factor, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i] = in[i] * factor;
    }
}

__global__ void add(const float *left, const float *right, float *out, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i] = left[i] + right[i];
    }
}

__global__ void divide(const float *left, const float *right, float *out, int count)
{
    int i = thread_index();
    if (i < count) {
        out[i] = left[i] / right[i];
    }
}

__global__ void softmax(const float *in, float *out, int rows, int columns)
{
    int row = thread_index();
    if (row >= rows) {
        return;
    }
    float sum = 0;
    for (int i = row * columns; i < (row + 1) * columns; i++) {
        sum += expf(in[i]);
    }
    for (int i = row * columns; i < (row + 1) * columns; i++) {
        out[i] = expf(in[i]) / sum;
    }
}

__global__ void spin(const volatile int *flag, int *gave_up, float *out, int count)
{
    long long start = clock64();
    while (*flag == 0) {
        if (clock64() - start > SPIN_CYCLES) {
            *gave_up = 1;
            break;
        }
    }
    for (int i = 0; i < count; i++) {
        out[i] = 2;
    }
}

__global__ void raise_flag(volatile int *flag)
{
    *flag = 1;
}

__global__ void root_through_pointers(float **table, float number)
{
    *table[0] = sqrtf(number);
}

__global__ void root_through_integers(const unsigned long long *table, float number)
{
    *reinterpret_cast<float *>(table[0]) = sqrtf(number);
}

struct root_problem {
    float **table;
    float number;
};

__global__ void root_through_struct(root_problem problem)
{
    *problem.table[0] = sqrtf(problem.number);
}

__global__ void nccl_root(float *out, float number)
{
    *out = sqrtf(number);
}

void launch_spin(const int *flag, int *gave_up, float *out, int count, cudaStream_t stream)
{
    spin<<<1, 1, 0, stream>>>(flag, gave_up, out, count);
}

void launch_raise(int *flag, cudaStream_t stream)
{
    raise_flag<<<1, 1, 0, stream>>>(flag);
}

void launch_root_through_pointers(float **table, float number, cudaStream_t stream)
{
    root_through_pointers<<<1, 1, 0, stream>>>(table, number);
}

void launch_root_through_integers(const unsigned long long *table, float number,
                                  cudaStream_t stream)
{
    root_through_integers<<<1, 1, 0, stream>>>(table, number);
}

void launch_root_through_struct(float **table, float number, cudaStream_t stream)
{
    root_through_struct<<<1, 1, 0, stream>>>({table, number});
}

void launch_nccl_root(float *out, float number, cudaStream_t stream)
{
    nccl_root<<<1, 1, 0, stream>>>(out, number);
}

void launch_fill(float *out, float value, int count, cudaStream_t stream)
{
    fill<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(out, value, count);
}

void launch_fill_every(float *out, int stride, float value, int count, cudaStream_t stream)
{
    fill_every<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(out, stride, value, count);
}

void launch_fill_labels(int *out, int label, int count, cudaStream_t stream)
{
    fill_labels<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(out, label, count);
}

void launch_scale(const float *in, float *out, float factor, int count, cudaStream_t stream)
{
    scale<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(in, out, factor, count);
}

void launch_add(const float *left, const float *right, float *out, int count, cudaStream_t stream)
{
    add<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(left, right, out, count);
}

void launch_divide(const float *left, const float *right, float *out, int count,
                   cudaStream_t stream)
{
    divide<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>(left, right, out, count);
}

void launch_softmax(const float *in, float *out, int rows, int columns, cudaStream_t stream)
{
    softmax<<<blocks_for(rows), BLOCK_THREADS, 0, stream>>>(in, out, rows, columns);
}

const void *scale_kernel()
{
    return reinterpret_cast<const void *>(scale);
}
