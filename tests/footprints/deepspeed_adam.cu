// Offers DeepSpeed's fused Adam to the dispatcher. Its own Python binding takes minutes to compile.
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

// ATen's CUDA headers need cuSPARSE's and cuSOLVER's, so the build puts empty ones in their place.
#define AT_CUDA_CHECK C10_CUDA_CHECK

#include "multi_tensor_adam.cu"

static void step(int64_t chunk_size, const at::Tensor &flag, at::TensorList gradients,
                 at::TensorList weights, at::TensorList means, at::TensorList squares)
{
    const float rate = 1e-3F;
    const float beta1 = 0.9F;
    const float beta2 = 0.999F;
    const float epsilon = 1e-3F;
    const int step_number = 1;
    const int corrects_bias = 1;
    const float decay = 0.01F;
    multi_tensor_adam_cuda(chunk_size, flag,
                           {gradients.vec(), weights.vec(), means.vec(), squares.vec()}, rate,
                           beta1, beta2, epsilon, step_number, ADAM_MODE_1, corrects_bias, decay);
}

// One more macro expands the name before PyTorch's quotes it.
#define LIBRARY_NAMED(name, library) TORCH_LIBRARY(name, library)

LIBRARY_NAMED(RELEASE, library)
{
    library.def("adam(int chunk_size, Tensor flag, Tensor[] gradients, Tensor(a!)[] weights, "
                "Tensor(b!)[] means, Tensor(c!)[] squares) -> ()",
                step);
}
