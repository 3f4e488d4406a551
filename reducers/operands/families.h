/* What is known of PyTorch's kernels, family by family, from its source. */
#ifndef GUARD_FAMILIES_H
#define GUARD_FAMILIES_H

#include "reducers/operands/footprint.h"

/* Adds the accesses. False when the parameters are not as this version of the family has them. */
typedef bool (*decoder)(struct op *op, const struct launch *launch);

struct family {
    const char *name_part;
    enum effect effect;
    const char *symbol_part; /* must occur in the whole mangled name too */
    decoder decode;
    enum iterator_use iterator_use;
    bool writes_loss;
};

/* NULL for a kernel of no known family. */
const struct family *family_of(const struct kernel *kernel);

/* Decodes the launch if its family or a recipe can; otherwise leaves the op as it was. */
bool family_footprint(struct op *op, const struct launch *launch);
void family_set_effect(struct op *op, const struct launch *launch);

bool decode_cat(struct op *op, const struct launch *launch);
bool decode_chunk_cat(struct op *op, const struct launch *launch);
bool decode_split_copy(struct op *op, const struct launch *launch);
bool decode_efficient_forward(struct op *op, const struct launch *launch);
bool decode_efficient_backward(struct op *op, const struct launch *launch);
bool decode_flash_forward(struct op *op, const struct launch *launch);
bool decode_flash_backward_start(struct op *op, const struct launch *launch);
bool decode_flash_backward(struct op *op, const struct launch *launch);
bool decode_flash_backward_end(struct op *op, const struct launch *launch);
bool decode_index_select(struct op *op, const struct launch *launch);
bool decode_list_cleanup(struct op *op, const struct launch *launch);
bool decode_triangle(struct op *op, const struct launch *launch);
bool decode_tensor_infos(struct op *op, const struct launch *launch);
bool decode_tensor_info_locations(struct op *op, const struct launch *launch);
bool decode_tensor_lists(struct op *op, const struct launch *launch);

#endif
