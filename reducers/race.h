/* Words an unordered pair of accesses as a finding. */
#ifndef GUARD_RACE_H
#define GUARD_RACE_H

#include "reducers/streams.h"

struct race_side {
    struct access access;
    struct op_label label;
    bool is_copy;
    uint64_t block_serial; /* 0 outside a caching allocator's blocks */
};

/* What a later finding needs in order to point at a race. It lives as long as the process. */
struct race {
    const char *kind;
    bool is_certain;
    struct op_label earlier;
    struct op_label later;
};

/* `ordering` is what does order the two, short of a real wait. NULL past the limit on findings. */
const struct race *race_report(const struct race_side *earlier, const struct race_side *later,
                               const struct stream *later_stream, enum ordering ordering);

#endif
