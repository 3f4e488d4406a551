#include "reducers/operands/footprint.h"

#include <limits.h>

#include "reducers/operands/families.h"
#include "reducers/operands/inference.h"
#include "reducers/operands/operator_footprint.h"
#include "reducers/operands/tensor_lists.h"

static bool has_arguments(const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    if (!kernel->has_layout || kernel->parameter_count == 0 || launch->arguments != NULL) {
        return kernel->has_layout;
    }
    const struct parameter *last = &kernel->parameters[kernel->parameter_count - 1];
    return launch->packed != NULL && last->offset + last->size <= launch->packed_size;
}

/* From the end, since PyTorch's functors hold their offset calculators ahead of their pointers. */
bool launch_mentions(const struct launch *launch, uint64_t address)
{
    for (size_t i = launch->kernel->parameter_count; i-- > 0;) {
        const char *bytes = launch_bytes_of(launch, i);
        size_t words = bytes != NULL ? launch->kernel->parameters[i].size / sizeof(address) : 0;
        while (words-- > 0) {
            if (memcmp(bytes + words * sizeof(address), &address, sizeof(address)) == 0) {
                return true;
            }
        }
    }
    return false;
}

bool launch_has_nonfinite(const struct launch *launch, size_t index, enum dtype dtype)
{
    const struct float_format *format = float_format_of(dtype);
    uint64_t sign = 1ULL << (format->size * CHAR_BIT - 1);
    return (launch_read(launch, index, 0, format->size) & ~sign) >= format->first_nonfinite;
}

static void classify(struct kernel *kernel)
{
    if (!kernel->is_classified) {
        kernel->is_classified = true;
        kernel->family = family_of(kernel);
    }
}

void footprint_of_launch(struct op *op, const struct launch *launch,
                         const struct iterator_snapshot *iterator)
{
    classify(launch->kernel);
    if (!has_arguments(launch)) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
        return;
    }
    const struct family *family = launch->kernel->family;
    if (iterator_footprint(op, launch, iterator,
                           family != NULL ? family->iterator_use : ITERATES)) {
        settle_effect(op, launch, NULL);
        return;
    }
    const struct operator_call *call = operator_with_tensors(launch);
    size_t first_parameter = tensor_lists_footprint(op, launch);
    if (call != NULL) {
        operator_footprint(op, launch, first_parameter);
    } else if (first_parameter == 0) {
        infer_footprint(op, launch);
    }
    settle_effect(op, launch, launch->operator_call != NULL ? launch->operator_call->kind : NULL);
}
