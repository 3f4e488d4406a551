/* Makes a finding of an unordered pair of accesses. */
#ifndef GUARD_RACE_H
#define GUARD_RACE_H

#include "reducers/order/streams.h"

/* Stream-ordered allocating and freeing count as writes to the whole buffer. */
enum act {
    ACT_ACCESS,
    ACT_ALLOCATE,
    ACT_FREE
};

struct race_side {
    enum act act;
    struct access access;
    struct op_label label;
    bool is_copy;
    uint64_t block_serial;  /* 0 outside a caching allocator's blocks */
    uint64_t buffer_serial; /* 0 where it is not known whose bytes they are */
    bool is_on_own_stream;  /* the one that its block was allocated on */
    const struct site *allocated_at;
    const struct site *freed_at;
};

/* What a later finding needs in order to point at a race. It lives as long as the process. */
struct race {
    const char *kind;
    bool is_certain;
    struct op_label earlier;
    struct op_label later;
};

/* Makes an error of every pair in one buffer that only the job's queries order. */
void race_distrust_queries(void);

/* Whether two conflicting accesses that are ordered like this make a finding. */
bool race_is_worth_reporting(const struct race_side *earlier, const struct race_side *later,
                             enum ordering ordering);

/*
 * `ordering` is what does order the two, short of a real wait. Without a stream, the later side is
 * the host's. NULL past the limit on findings.
 */
const struct race *race_report(const struct race_side *earlier, const struct race_side *later,
                               const struct stream *later_stream, enum ordering ordering);

#endif
