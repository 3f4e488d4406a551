/* Where along an axis a tensor's bad elements lie, as far as its scan tells. */
#ifndef GUARD_BAD_INDICES_H
#define GUARD_BAD_INDICES_H

#include "common/results/finding.h"
#include "reducers/provenance/version.h"

struct bad_elements {
    struct shape shape;
    struct scan_result result;
    struct scan_map map;
    bool has_mask; /* its -inf are not at fault, so the first and last bad element tell nothing */
};

/* The version's scan must have landed. */
struct bad_elements bad_elements_of(const struct version *version);

/* Lists only those that are certain. */
struct index_list bad_indices_along(const struct bad_elements *bad, uint32_t axis);

#endif
