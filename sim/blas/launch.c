/* Which kernels a product becomes. Their names are of the kinds that profiles of cuBLAS show. */
#include "sim/blas/product.h"
#include "sim/client/kernels.h"

#include <stdio.h>

enum {
    LEAST_SPLIT_DEPTH = 32,
    TILE_SIZE = 128,
    CLUSTER_SIZE = 2,
    MAX_CLUSTERS = 66,
};

static const char GEMV_NAME[] =
    "_Z17gemv2T_kernel_valIiiffffLi128ELi16ELi4ELi4ELb0ELb0EEv16cublasGemvParams";
static const char DOT_NAME[] = "_Z10dot_kernelIfLi128ELi0EEv15cublasDotParams";
static const char REDUCTION_NAME[] =
    "_ZN8cublasLt19splitKreduce_kernelILi32ELi16EiffffEEvNS_18cublasSplitKParamsEPKfS3_Pf";

struct reduction_params {
    struct gemm gemm;
    CUdeviceptr partial_sums;
    const void *c;
    const void *d;
};

static CUresult step_whole(const void *params, const struct device_memory *memory)
{
    return product_run_whole(params, memory);
}

static CUresult step_parts(const void *params, const struct device_memory *memory)
{
    return product_run_parts(params, memory);
}

static CUresult step_reduction(const void *params, const struct device_memory *memory)
{
    const struct reduction_params *reduction = params;
    struct gemm gemm = reduction->gemm;
    gemm.workspace = reduction->partial_sums;
    gemm.c.address = reduction->c;
    gemm.d.address = reduction->d;
    return product_run_reduction(&gemm, memory);
}

static struct computation describe_whole(const void *params)
{
    return (struct computation){.name = ((const struct gemm *)params)->name};
}

static struct computation describe_parts(const void *params)
{
    const struct gemm *gemm = params;
    return (struct computation){gemm->name, gemm->workspace, .is_partial = true};
}

static struct computation describe_reduction(const void *params)
{
    const struct reduction_params *reduction = params;
    return (struct computation){.name = reduction->gemm.name, .workspace = reduction->partial_sums};
}

static const struct host_code WHOLE = {.step = step_whole, .describe = describe_whole};
static const struct host_code PARTS = {.step = step_parts, .describe = describe_parts};
static const struct host_code REDUCTION = {.step = step_reduction, .describe = describe_reduction};

/* A deep product with a small result has too few tiles to fill a GPU. */
static bool is_split(const struct gemm *gemm, size_t available)
{
    bool is_deep = gemm->k >= LEAST_SPLIT_DEPTH && gemm->k > gemm->m && gemm->k > gemm->n;
    bool sums_an_input =
        gemm->bias_use == BIAS_GRADIENT_OF_A || gemm->bias_use == BIAS_GRADIENT_OF_B;
    return is_deep && gemm->batch_count == 1 && !sums_an_input &&
           product_partial_size(gemm) <= available;
}

size_t gemm_workspace_use(const struct gemm *gemm, size_t available)
{
    if (is_split(gemm, available)) {
        return product_partial_size(gemm);
    }
    return available >= sizeof(uint32_t) ? sizeof(uint32_t) : 0;
}

static char layout_letter(const struct matrix *matrix, const char *letters)
{
    return letters[matrix->row_step != 1];
}

static void choose_cutlass(const struct gemm *gemm, bool splits, struct kernel_launch *launch)
{
    char type[KERNEL_NAME_SIZE / 2];
    const char *family = "tensorop_s16816gemm";
    if (gemm->a.type == CUDA_R_32F || gemm->a.type == CUDA_R_64F) {
        family = gemm->a.type == CUDA_R_32F ? "simt_sgemm" : "tensorop_d884gemm";
    }
    int length = snprintf(type, sizeof type, "cutlass_80_%s_128x128_32x3_%c%c_align1%s", family,
                          layout_letter(&gemm->a, "nt"), layout_letter(&gemm->b, "nt"),
                          splits ? "_splitK" : "");
    snprintf(launch->name, sizeof launch->name, "_ZN7cutlass7Kernel2I%d%sEEvNT_6ParamsE", length,
             type);
}

static void choose_xmma(const struct gemm *gemm, bool splits, struct kernel_launch *launch)
{
    const char *types = gemm->a.type == CUDA_R_64F ? "f64f64_f64f64_f64" : "f32f32_f32f32_f32";
    snprintf(launch->name, sizeof launch->name,
             "sm90_xmma_gemm_%s_%c%c_n_tilesize128x128x32_warpgroupsize1x1x1_execute_%s_kernel__5x_"
             "cublas",
             types, layout_letter(&gemm->a, "nt"), layout_letter(&gemm->b, "nt"),
             splits ? "split_k" : "segment_k_off");
    launch->cluster_size = 1;
}

static void choose_nvjet(const struct gemm *gemm, bool splits, struct kernel_launch *launch)
{
    const char *types = "qqtst";
    if (gemm->a.type == CUDA_R_16F || gemm->a.type == CUDA_R_16BF) {
        types = gemm->a.type == CUDA_R_16F ? "hsh" : "tst";
    }
    snprintf(launch->name, sizeof launch->name, "nvjet_%s_128x128_64x6_2x1_v_bz_%s%s%c%cT", types,
             splits ? "splitK_" : "", gemm->bias_use == BIAS_ADDED ? "bias_" : "",
             layout_letter(&gemm->a, "NT"), layout_letter(&gemm->b, "NT"));
    launch->cluster_size = CLUSTER_SIZE;
    launch->is_programmatic = true;
}

static void choose_kernel(const struct gemm *gemm, bool splits, struct kernel_launch *launch)
{
    if (gemm->routine != ROUTINE_GEMM) {
        snprintf(launch->name, sizeof launch->name, "%s",
                 gemm->routine == ROUTINE_GEMV ? GEMV_NAME : DOT_NAME);
    } else if (kernel_architecture() < HOPPER || gemm->batch_count > 1) {
        choose_cutlass(gemm, splits, launch);
    } else if (gemm->a.type == CUDA_R_32F || gemm->a.type == CUDA_R_64F) {
        choose_xmma(gemm, splits, launch);
    } else {
        choose_nvjet(gemm, splits, launch);
    }
}

static unsigned count_blocks(const struct gemm *gemm)
{
    int64_t tiles = (gemm->m / TILE_SIZE + 1) * (gemm->n / TILE_SIZE + 1);
    return CLUSTER_SIZE * (unsigned)(tiles < MAX_CLUSTERS ? tiles : MAX_CLUSTERS);
}

static CUresult launch_reduction(const struct gemm *gemm, const struct kernel_launch *parts)
{
    struct reduction_params params = {*gemm, gemm->workspace, gemm->c.address, gemm->d.address};
    struct kernel_launch launch = {
        .code = &REDUCTION,
        .params = &params,
        .struct_size = sizeof params.gemm,
        .pointer_count = (sizeof params - sizeof params.gemm) / sizeof(void *),
        .blocks = parts->blocks,
        .stream = parts->stream,
        .is_programmatic = parts->is_programmatic,
    };
    snprintf(launch.name, sizeof launch.name, "%s", REDUCTION_NAME);
    return kernel_launch(&launch);
}

CUresult gemm_launch(const struct gemm *gemm, cudaStream_t stream)
{
    bool splits = is_split(gemm, gemm->workspace_size);
    struct gemm params = *gemm;
    params.workspace_size = gemm_workspace_use(gemm, gemm->workspace_size);
    struct kernel_launch launch = {
        .code = splits ? &PARTS : &WHOLE,
        .params = &params,
        .struct_size = sizeof params,
        .blocks = count_blocks(gemm),
        .stream = stream,
    };
    choose_kernel(gemm, splits, &launch);
    if (!splits && params.workspace_size > 0) {
        TRY(driver()->cuMemsetD8Async(params.workspace, 0, params.workspace_size, stream));
    }
    TRY(kernel_launch(&launch));
    return splits ? launch_reduction(&params, &launch) : CUDA_SUCCESS;
}
