#include "reducers/operands/footprint.h"

#include <limits.h>

#include "reducers/operands/families.h"
#include "reducers/operands/inference.h"
#include "reducers/operands/operator_footprint.h"
#include "reducers/operands/tensor_lists.h"

/* A kernel's first launches teach how it fills its outputs. */
enum {
    KERNEL_LESSONS = 8
};

static bool has_arguments(const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    if (!kernel->has_layout || kernel->parameter_count == 0 || launch->arguments != NULL) {
        return kernel->has_layout;
    }
    return launch->packed != NULL && kernel_parameter_bytes(kernel) <= launch->packed_size;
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

static void count_lesson(struct kernel *kernel)
{
    uint32_t lessons = kernel->lessons;
    if (lessons == 0) {
        kernel->family = family_of(kernel);
    }
    if (lessons < KERNEL_LESSONS) {
        kernel->lessons = lessons + 1;
    }
}

static bool is_familiar(const struct launch *launch)
{
    return launch->kernel->lessons == KERNEL_LESSONS && has_arguments(launch);
}

bool footprint_is_iterators(const struct launch *launch)
{
    const struct operator_call *call = launch->operator_call;
    if ((call != NULL && call->knows_tensors) || !is_familiar(launch)) {
        return false;
    }
    const struct family *family = launch->kernel->family;
    return (family == NULL || family->iterator_use == ITERATES) && iterator_is_of_launch(launch);
}

bool footprint_needs_constant(const struct kernel *kernel)
{
    return kernel->family != NULL && kernel->family->effect == EFFECT_FILL;
}

void footprint_from_iterator(struct op *op, const struct launch *launch)
{
    for (size_t i = 0; i < launch->iterator->operand_count; i++) {
        struct access access;
        iterator_access_of(launch->iterator, i, &access);
        op_add(op, access);
    }
    settle_effect(op, launch, NULL);
}

/* What a launch teaches of its operator, or leaves on that one's tensors, would come too late. */
bool footprint_can_wait(const struct launch *launch)
{
    const struct operator_call *call = launch->operator_call;
    return is_familiar(launch) &&
           (call == NULL || (call->knows_tensors && !call->is_lesson && !call->has_judged_launch));
}

void footprint_of_launch(struct op *op, const struct launch *launch)
{
    count_lesson(launch->kernel);
    if (launch->operator_call != NULL) {
        launch->operator_call->has_judged_launch = true;
    }
    if (!has_arguments(launch)) {
        op->has_unseen_inputs = true;
        op->may_write_anywhere = true;
        return;
    }
    const struct family *family = launch->kernel->family;
    if (iterator_footprint(op, launch, family != NULL ? family->iterator_use : ITERATES)) {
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
