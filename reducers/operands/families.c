#include "reducers/operands/families.h"

#include <string.h>

#include "reducers/operands/footprint.h"

#define FUNCTOR_WITH_FACTOR "BUnaryFunctor"

/* The first row whose part occurs in the kernel's short name applies. */
static const struct family FAMILIES[] = {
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
    {"<FillFunctor>", .effect = EFFECT_FILL},
    {"<masked_fill_kernel>", .effect = EFFECT_MOVE},
    {"<where_kernel_impl>", .effect = EFFECT_MOVE},
    {"_copy_kernel_cuda>", .effect = EFFECT_COPY},
    {"elementwise_kernel", EFFECT_COMPUTE, FUNCTOR_WITH_FACTOR, .has_factor = true},
    {"<BinaryOpScalarFunctor>", EFFECT_COMPUTE, "multiplies", .has_factor = true},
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

/* The factor ends its functor, or else the parameters. It is a float unless they are doubles. */
static bool has_infinite_factor(const struct op *op, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    size_t index = 0;
    while (index + 1 < kernel->parameter_count &&
           !span_contains(kernel->parameters[index].type, FUNCTOR_WITH_FACTOR)) {
        index++;
    }
    if (op->access_count == 0 || index >= kernel->parameter_count) {
        return false;
    }
    enum dtype dtype = op->accesses[0].dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    size_t size = float_format_of(dtype)->size;
    size_t end = kernel->parameters[index].size;
    /* A larger one is a lambda that has captured the functor, and that nvcc ends with a pointer. */
    end -= end > 2 * size ? sizeof(void *) : 0;
    uint64_t sign = 1ULL << (size * CHAR_BIT - 1);
    return end >= size && (launch_read(launch, index, end - size, size) & ~sign) ==
                              float_format_of(dtype)->first_nonfinite;
}

/* An op that gets no scan may come from the journal, without its parameters. */
void settle_effect(struct op *op, const struct launch *launch, const struct operator_kind *kind)
{
    const struct family *family = launch->kernel->family;
    if (family != NULL) {
        op->effect = family->effect;
    } else if (kind != NULL && kind->effect != EFFECT_COMPUTE) {
        op->effect = kind->effect;
    }
    if (op->effect == EFFECT_COPY && converts(op)) {
        op->effect = EFFECT_CONVERT;
    }
    if (op->effect == EFFECT_FILL && fills_with_finite(op, launch)) {
        op->constant = CONSTANT_FINITE;
    } else if (family != NULL && family->has_factor && op->may_scan_after &&
               has_infinite_factor(op, launch)) {
        op->constant = CONSTANT_INFINITE;
    }
}
