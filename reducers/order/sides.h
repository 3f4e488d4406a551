/* Describes an access as one side of a race that it may yet be in, and compares two sides. */
#ifndef GUARD_SIDES_H
#define GUARD_SIDES_H

#include "reducers/memory/memory.h"
#include "reducers/order/streams.h"

/* Stream-ordered allocating and freeing count as writes to the whole buffer. */
enum act {
    ACT_ACCESS,
    ACT_ALLOCATE,
    ACT_FREE
};

/* Who holds a tensor's block back until an access is over. */
enum keeper {
    KEPT_BY_NOBODY,
    KEPT_BY_COLLECTIVE, /* perhaps, since one has used the tensor */
    KEPT_BY_ALLOCATOR,  /* for record_stream */
};

struct race_side {
    enum act act;
    enum keeper keeper;
    struct access access;
    struct op_label label;
    bool is_copy;
    bool is_on_own_stream;  /* the one that its block was allocated on */
    uint64_t block_serial;  /* 0 outside a caching allocator's blocks */
    uint64_t buffer_serial; /* 0 where it is not known whose bytes they are */
    const struct site *allocated_at;
    const struct site *freed_at;
    uint64_t answers_before_free; /* to queries; set with freed_at */
};

bool access_is_checked(const struct op *op, size_t index);

/* It is filled in where it will stay, since it is too large to copy for each access. */
void side_describe(struct race_side *side, const struct op *op, const struct access *access);

/* Only the access and the buffer that it lies in. */
void side_describe_access(struct race_side *side, const struct op *op, const struct access *access);

/* Only the buffer. That and the stream may be NULL. */
void side_place(struct race_side *side, const struct buffer *buffer, const struct stream *stream);

enum overlap sides_overlap(const struct race_side *a, const struct race_side *b);

/* Whether every future race with the earlier access would be a race with the later one too. */
bool access_supersedes(const struct access *later, const struct access *earlier,
                       enum ordering ordering);

#endif
