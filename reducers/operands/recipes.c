/* PyTorch's kernels that take pointers and sizes, or accessors. recipe.h explains the words. */
#include <string.h>

#include "reducers/operands/recipe.h"

/* Rows that can apply to one kernel are neighbours. The first that fits its parameters is used. */
static const struct recipe RECIPES[] = {
    {"softmax_warp_forward", "w(MN) r(MN) M N N =0 _ _"},
    {"softmax_warp_backward", "w(MN) r(MN) r(MN) M N N =0"},
    {"cunn_SoftMaxForward", "w(xN) r(xN) N"},
    {"cunn_SoftMaxBackward", "w(xN) r(xN) r(xN) N"},
    {"cunn_SpatialSoftMaxForward", "w(LMN) r(LMN) L M N"},
    {"cunn_SpatialSoftMaxBackward", "w(LMN) r(LMN) r(LMN) L M N"},

    /* Layer norm and RMS norm. */
    {"vectorized_layer_norm_kernel", "N _ r(xN) r(N) r(N) w(x) w(x) w(xN)"},
    {"RowwiseMomentsCUDAKernel", "N _ r(xN) w(x) w(x)"},
    {"LayerNormForwardCUDAKernel", "N r(xN) r(x) r(x) r(N) r(N) w(xN)"},
    {"layer_norm_grad_input_kernel", "r(xN) r(xN) r(x) r(x) r(N) w(xN) N"},
    {"GammaBetaBackwardSimple", "M N r(MN) s(MN) s(M) s(M) =0 w(yN)"},
    {"GammaBetaBackward", "M N r(MN) r(MN) r(M) r(M) w(yN) w(yN)"},

    /* Group norm. */
    {"GammaBetaBackward", "N C G s(NG) s(NG) s(NC) r(NC) w(C) w(C)"},
    {"ComputeFusedParamsCUDAKernel", "N C G r(NG) r(NG) r(C) r(C) w(NC) w(NC)"},
    {"ComputeInternalGradientsCUDAKernel", "N r(xN) r(xN) w(x) w(x)"},
    {"ComputeBackwardFusedParamsCUDAKernel", "C _ G r(xG) r(xG) r(C) r(xC) r(xC) w(xG) w(xG)"},

    {"batch_norm_collect_statistics_kernel", "r _ _ w w"},
    {"batch_norm_transform_input_kernel", "r w r r r r _"},
    {"batch_norm_backward_kernel", "r r w w w r - - r r =1 _"},
    {"batch_norm_backward_kernel", "r r w w w r r r - - =0 _"},
    {"batch_norm_backward_reduce_kernel", "r r r r w w w w"},
    {"batch_norm_collect_statistics_channels_last", "r(MC) w(C) w(C) t t M C _"},
    {"batch_norm_transform_input_channels_last", "r(MC) r(MC) r(C) r(C) r(C) r(C) w(MC) M C _"},
    {"batch_norm_backward_reduce_channels_last",
     "r(MC) r(MC) r(C) r(C) w(C) w(C) w(C) w(C) t t M C"},

    /* The loss reads and writes only at the targets. */
    {"nll_loss_forward_reduce_cuda_kernel_2d", "w(1) w(1) s(NC) r(N) s(C) _ N C _ _"},
    {"nll_loss_backward_reduce_cuda_kernel_2d", "p(NC) r(1) r(N) s(C) s(1) _ N C _ _"},
    {"nll_loss_forward_no_reduce_cuda_kernel", "N s r(N) w(N) s(C) C _"},
    {"nll_loss_backward_no_reduce_cuda_kernel", "N r(N) s p s(C) C _"},
    {"nll_loss2d_forward_kernel", "u(1) u(1) s(xCM/B) r(xM/B) s(C) C M B _"},
    {"nll_loss2d_forward_size_average_kernel", "u(1) r(1)"},
    {"nll_loss2d_backward_kernel", "p(xCM/B) r(1) r(xM/B) s(C) s(1) _ C M B _"},

    /* An embedding's gradient: the first for few indices, the others for many. */
    {"embedding_backward_feature_kernel", "r(N) s(NC) p(*) N C _"},
    {"compute_grad_weight", "r(N) r(NC) s N C s s p(*) _"},
    {"sum_and_scatter", "s p(*) _ s s s(*) s s _ _"},

    {"im2col_kernel", "N v(NHW/PQ) H W R S A B U V D E P Q w(NRS)"},
    {"col2im_kernel", "N s(NRSPQ/HW) H W R S _6 P Q w(N)"},
    {"conv_depthwise2d_forward_kernel", "s w s s ..."},
    {"conv_depthwise2d_backward_kernel", "s w s ..."},
    {"conv_depthwise2d_grad_weight_kernel", "s s w ..."},

    {"max_pool_forward_nchw", "N v(NHW/PQ) _ H W P Q R S U V A B D E w(N) w(N)"},
    {"max_pool_forward_nhwc", "v(NCHW) N C H W P Q R S U V A B D E _6 w(NCPQ) w(NCPQ)"},
    {"max_pool_backward_nchw", "r(NCPQ) r(NCPQ) N C H W P Q _8 w(NCHW)"},
    {"max_pool_backward_nhwc", "r(NCPQ) r(NCPQ) N C H W P Q _13 p(NCHW)"},
    {"avg_pool2d_out_cuda_frame", "N v(NHW/PQ) _ H W P Q R S U V A B w(N) _3"},
    {"avg_pool2d_backward_out_cuda_frame", "N r(NPQ/HW) _ H W P Q _6 w(N) _3"},
    {"adaptive_average_pool", "r(x:J,H:K,W:L) w(xPQ) H W P Q J K L"},
    {"adaptive_average_pool", "r(N:I,C:J,H:K,W:L) w(NCPQ) N C H W P Q _ _ I J K L"},
    {"adaptive_average_gradinput_nhwc", "w(NCHW) r(N:I,C:J,P:K,Q:L) N C H W P Q _ _ I J K L"},
    {"atomic_adaptive_average_gradinput", "u(xHW) r(xPQ) H W P Q"},

    {"amp_update_scale_cuda_kernel", "p(1) p(1) r(1) _3"},
    {"elementwise_kernel_with_index", "N _ w(N)"},
    {"roll_cuda_kernel", "r(N) w(N) N _5"},
    {"tensor_kernel_scan_innermost_dim", "w(MN) r(MN) M N _3"},
    {"tensor_kernel_scan_outer_dim", "w(LMN) r(LMN) L M N _ _"},
};

static bool is_for(const struct recipe *recipe, const struct kernel *kernel)
{
    return strncmp(kernel->name, recipe->name_start, strlen(recipe->name_start)) == 0;
}

const struct recipe *recipe_for(const struct kernel *kernel)
{
    /* Other libraries reuse these names in namespaces of their own. */
    struct span whole = kernel->signature.qualified_name;
    if (whole.length != kernel->signature.name.length && !span_contains(whole, "at::native::")) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(RECIPES); i++) {
        if (is_for(&RECIPES[i], kernel)) {
            return &RECIPES[i];
        }
    }
    return NULL;
}

bool decode_by_recipe(struct op *op, const struct launch *launch)
{
    const struct recipe *end = RECIPES + COUNT_OF(RECIPES);
    for (const struct recipe *recipe = launch->kernel->recipe;
         recipe != NULL && recipe < end && is_for(recipe, launch->kernel); recipe++) {
        op->access_count = 0;
        if (recipe_apply(op, launch, recipe->words)) {
            return true;
        }
    }
    return false;
}
