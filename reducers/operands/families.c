#include "reducers/operands/families.h"

#include <string.h>

#include "reducers/memory/memory.h"
#include "reducers/operands/recipe.h"

/* The first row whose part occurs in the kernel's short name applies. */
static const struct family FAMILIES[] = {
    {"CatArrayBatchedCopy", EFFECT_COPY, .decode = decode_cat},
    {"split_with_sizes_copy_out_contiguous", EFFECT_COPY, .decode = decode_split_copy},
    {"chunk_cat_cuda_kernel", EFFECT_COPY, .decode = decode_chunk_cat},
    {"multi_tensor_apply_kernel<ZeroFunctor>", EFFECT_FILL, .decode = decode_tensor_lists},
    {"multi_tensor_apply_kernel", EFFECT_COPY, "4CopyI", .decode = decode_tensor_lists},
    {"multi_tensor_apply_kernel", EFFECT_COMPUTE, .decode = decode_tensor_lists},
    {"lpnorm_cleanup", EFFECT_COMPUTE, .decode = decode_list_cleanup},
    {"lpmax_cleanup", EFFECT_COMPUTE, .decode = decode_list_cleanup},
    {"fused_dropout_kernel", EFFECT_COMPUTE, .decode = decode_tensor_infos},
    {"triu_tril_kernel", EFFECT_MOVE, .decode = decode_triangle},
    {"indexSelect", EFFECT_COPY, .decode = decode_index_select},
    {"indexFunc", EFFECT_COMPUTE, .decode = decode_tensor_info_locations},
    {"index_elementwise_kernel<index_kernel_impl>", EFFECT_COPY, .iterator_use = GATHERS},
    {"index_elementwise_kernel<flip_kernel_impl>", EFFECT_COPY, .iterator_use = GATHERS},
    /* With beta 0 it does not read one of its iterator's operands. */
    {"<addr_kernel_cuda>", EFFECT_COMPUTE, .iterator_use = HIDES_AN_OPERAND},
    {"<cuda_take_put_kernel>", EFFECT_COMPUTE, .iterator_use = HIDES_AN_OPERAND},
    {"index_elementwise_kernel", EFFECT_MOVE, .iterator_use = SCATTERS},
    {"_scatter_gather_elementwise_kernel", EFFECT_COMPUTE, "Reduce", .iterator_use = SCATTERS},
    {"_scatter_gather_elementwise_kernel", EFFECT_COPY, "gather_internal_kernelILb0E",
     .iterator_use = GATHERS},
    {"_scatter_gather_elementwise_kernel", EFFECT_MOVE, .iterator_use = SCATTERS},
    {"vectorized_gather_kernel", EFFECT_COPY, .iterator_use = GATHERS},
    {"roll_cuda_kernel", .effect = EFFECT_COPY},
    {"<FillFunctor>", .effect = EFFECT_FILL},
    {"<masked_fill_kernel>", .effect = EFFECT_MOVE},
    {"<where_kernel_impl>", .effect = EFFECT_MOVE},
    {"_copy_kernel_cuda>", .effect = EFFECT_COPY},
    {"im2col_kernel", .effect = EFFECT_MOVE},
    {"fmha_cutlassF", EFFECT_SOFTMAX, .decode = decode_efficient_forward},
    {"fmha_cutlassB", EFFECT_SOFTMAX, .decode = decode_efficient_backward},
    {"flash_fwd_", EFFECT_SOFTMAX, .decode = decode_flash_forward},
    {"flash_bwd_dot_do_o_kernel", EFFECT_COMPUTE, .decode = decode_flash_backward_start},
    {"flash_bwd_dq_dk_dv_loop_seqk_parallel", EFFECT_COMPUTE, .decode = decode_flash_backward},
    {"flash_bwd_convert_dq_kernel", EFFECT_COMPUTE, .decode = decode_flash_backward_end},
    {"softmax_warp_forward", .effect = EFFECT_SOFTMAX},
    {"SoftMaxForward", .effect = EFFECT_SOFTMAX},
    {"nll_loss_forward_reduce", EFFECT_COMPUTE, .writes_loss = true},
};

const struct family *family_of(const struct kernel *kernel)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        const struct family *family = &FAMILIES[i];
        if (strstr(kernel->name, family->name_part) != NULL &&
            (family->symbol_part == NULL || strstr(kernel->symbol, family->symbol_part) != NULL)) {
            return family;
        }
    }
    return NULL;
}

bool family_footprint(struct op *op, const struct launch *launch)
{
    const struct family *family = launch->kernel->family;
    decoder decode = family != NULL && family->decode != NULL ? family->decode : decode_by_recipe;
    bool is_sound = decode(op, launch);
    for (size_t i = 0; i < op->access_count && is_sound; i++) {
        const struct view *view = &op->accesses[i].view;
        /* Parameters that are laid out otherwise than expected can give any size at all. */
        is_sound = view->run < VIEW_TOO_LARGE && memory_allocation_at(view->base) != NULL &&
                   fits_its_block(view);
    }
    if (!is_sound) {
        op->access_count = 0;
        op->has_unseen_inputs = false;
    }
    return is_sound;
}

/* Whether the op writes a float type that it does not read. */
static bool converts(const struct op *op)
{
    enum dtype written = DTYPE_UNKNOWN;
    for (size_t i = 0; i < op->access_count; i++) {
        written = op->accesses[i].direction & WRITES ? op->accesses[i].dtype : written;
    }
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        if (access->direction & READS &&
            (access->dtype == written || access->dtype == DTYPE_UNKNOWN)) {
            return false;
        }
    }
    return dtype_is_float(written);
}

/* A dense fill takes its functor as a parameter, and that holds the constant alone. */
static bool fills_with_finite(const struct op *op, const struct launch *launch)
{
    enum dtype dtype = op->access_count == 1 ? op->accesses[0].dtype : DTYPE_UNKNOWN;
    for (size_t i = 0; i < launch->kernel->parameter_count && dtype_is_float(dtype); i++) {
        const struct parameter *parameter = &launch->kernel->parameters[i];
        if (parameter->size == float_format_of(dtype)->size &&
            span_contains(parameter->type, "FillFunctor")) {
            return !launch_has_nonfinite(launch, i, dtype);
        }
    }
    return false;
}

void family_set_effect(struct op *op, const struct launch *launch)
{
    const struct family *family = launch->kernel->family;
    if (family != NULL) {
        bool is_conversion = family->effect == EFFECT_COPY && converts(op);
        op->effect = is_conversion ? EFFECT_CONVERT : family->effect;
        op->writes_loss = family->writes_loss;
        op->fills_with_finite = family->effect == EFFECT_FILL && fills_with_finite(op, launch);
    }
}
