/* The kernel that ends a foreach reduction. Each block folds one tensor's partial results. */
#include "common/launch/kernel_name.h"
#include "reducers/operands/families.h"
#include "reducers/operands/inference.h"

/* Its parameters. Newer builds pack the partial results, and pass a table and a count for SLOTS. */
enum {
    PARTIALS,
    ADDRESSES,
    SLOTS,
    PARAMETER_COUNT,
    PACKED_PARAMETER_COUNT
};
enum {
    NORM_TYPE_ARGUMENT = 2,
    POINTER_SIZE = 8
};

static bool add_partials(struct op *op, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    struct element element = kernel->parameters[PARTIALS].element;
    uint64_t partials = launch_read_whole(launch, PARTIALS);
    if (kernel->parameter_count == PARAMETER_COUNT) {
        uint64_t slots = launch->grid[0] * launch_read_whole(launch, SLOTS);
        op_add_exact(op, view_of_bytes(partials, slots * element.size), element.dtype, READS);
        return true;
    }
    infer_located(op, partials, element.dtype, READS);
    infer_located(op, launch_read_whole(launch, SLOTS), kernel->parameters[SLOTS].element.dtype,
                  READS);
    return kernel->parameter_count == PACKED_PARAMETER_COUNT &&
           kernel->parameters[SLOTS].kind == PARAMETER_POINTER;
}

bool decode_list_cleanup(struct op *op, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    if (kernel->parameter_count < PARAMETER_COUNT ||
        kernel->parameters[ADDRESSES].size < launch->grid[0] * POINTER_SIZE ||
        !add_partials(op, launch)) {
        return false;
    }
    struct element read = kernel->parameters[PARTIALS].element;
    struct span norm_type = span_item(kernel->signature.template_arguments, NORM_TYPE_ARGUMENT);
    struct element written = norm_type.length > 0 ? element_of_type(norm_type) : read;
    for (uint64_t i = 0; i < launch->grid[0]; i++) {
        uint64_t result = launch_read(launch, ADDRESSES, i * POINTER_SIZE, POINTER_SIZE);
        op_add_exact(op, view_of_bytes(result, written.size), written.dtype, WRITES);
    }
    return read.size != 0 && written.size != 0;
}
