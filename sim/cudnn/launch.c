/* Which kernel a call becomes. The names are of the kinds that profiles of cuDNN show. */
#include "sim/client/kernels.h"
#include "sim/cudnn/batch_norm.h"
#include "sim/cudnn/steps.h"

#include <stdio.h>

enum {
    BLOCKS = 2
};

struct params {
    struct work *work;
    CUdeviceptr addresses[MAX_OPERANDS];
};

static const struct kernel {
    void (*compute)(const struct step *step);
    const char *name;
    bool uses_clusters;
} KERNELS[] = {
    {matmul, "cudnn_generated_fort_native_sdpa_sm90_flash_wgmma_f16_knob_7_64x128x128_kernel0_0",
     true},
    {convolution_forward,
     "sm90_xmma_fprop_implicit_gemm_indexed_tilesize128x128x32_execute_kernel__5x_cudnn", true},
    {convolution_data_gradient,
     "_ZN5cudnn6detail12dgrad_engineIfLi512ELi6ELi5EEEv18kernel_grad_params", false},
    {convolution_filter_gradient,
     "_ZN5cudnn3cnn17wgrad_alg0_engineIfLi128ELi5ELi5EEEv18kernel_grad_params", false},
    {batch_norm_infer, "_ZN5cudnn26bn_fw_inf_1C11_kernel_NCHWIffLb1ELi1EEEv17cudnnTensorStruct",
     false},
    {batch_norm_train, "_ZN5cudnn25bn_fw_tr_1C11_kernel_NCHWIffLi512ELb1EEEv17cudnnTensorStruct",
     false},
    {batch_norm_gradients, "_ZN5cudnn21bn_bw_1C11_kernel_newIffLi512ELb1EEEv17cudnnTensorStruct",
     false},
};

static const struct kernel POINTWISE = {
    .name = "_ZN5cudnn3ops24op_generic_tensor_kernelILi2EfffEEv17cudnnTensorStruct"};

static struct work *work_of(const void *params)
{
    return ((const struct params *)params)->work;
}

static CUresult step(const void *params, const struct device_memory *memory)
{
    return work_run(work_of(params), ((const struct params *)params)->addresses, memory);
}

static struct computation describe(const void *params)
{
    return (struct computation){.name = work_of(params)->name};
}

static void retain(const void *params)
{
    work_of(params)->references++;
}

static void release(const void *params)
{
    work_release(work_of(params));
}

static const struct kernel *choose_kernel(const struct work *work)
{
    for (size_t i = 0; i < COUNT_OF(KERNELS); i++) {
        for (size_t j = 0; j < work->step_count; j++) {
            if (work->steps[j].compute == KERNELS[i].compute) {
                return &KERNELS[i];
            }
        }
    }
    return &POINTWISE;
}

CUresult work_launch(struct work *work, cudaStream_t stream)
{
    static const struct host_code code = {
        .step = step, .describe = describe, .retain = retain, .release = release};
    const struct kernel *kernel = choose_kernel(work);
    struct params params = {.work = work};
    for (size_t i = 0; i < work->operand_count; i++) {
        params.addresses[i] = work->operands[i].address;
    }
    struct kernel_launch launch = {
        .code = &code,
        .params = &params,
        .struct_size = sizeof params,
        .blocks = BLOCKS,
        .stream = stream,
        .cluster_size = kernel->uses_clusters && kernel_architecture() >= HOPPER ? BLOCKS : 0,
    };
    snprintf(launch.name, sizeof launch.name, "%s", kernel->name);
    return kernel_launch(&launch);
}
