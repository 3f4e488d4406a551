#include "reducers/order/sides.h"

#include "reducers/memory/aliases.h"

void side_place(struct race_side *side, const struct buffer *buffer, const struct stream *stream)
{
    static const struct buffer NOWHERE;
    buffer = buffer != NULL ? buffer : &NOWHERE;
    side->block_serial = buffer->kind == MEMORY_BLOCK ? buffer->serial : 0;
    /* PyTorch hands one pinned allocation to tensor after tensor, unseen. */
    side->buffer_serial =
        buffer->kind == MEMORY_PINNED && memory_has_had_blocks() ? 0 : buffer->serial;
    side->is_on_own_stream =
        stream != NULL && buffer->own_stream != NULL && buffer->own_stream == stream->handle;
    side->allocated_at = buffer->site;
}

void side_describe_access(struct race_side *side, const struct op *op, const struct access *access)
{
    INVARIANT(access->view.run != 0 && access->view.rank <= VIEW_MAX_RANK);
    side->access = *access;
    if (access->may_only_read) {
        side->access.direction = READS;
    }
    aliases_resolve(&side->access.view);
    uint64_t base = side->access.view.base;
    const struct buffer *buffer = memory_buffer_at(base);
    side_place(side, buffer, op->stream);
    /* A pointer into the middle of a buffer was worked out in order to use what it points at. */
    if (buffer != NULL && access->certainty == CERTAINTY_LOCATED &&
        base != buffer->node.range.start) {
        side->access.view = view_of_bytes(base, 1);
        side->access.certainty = CERTAINTY_INFERRED;
    }
}

void side_describe(struct race_side *side, const struct op *op, const struct access *access)
{
    side->act = ACT_ACCESS;
    side->keeper = KEPT_BY_NOBODY;
    side->label = label_of(op);
    side->is_copy = op->is_copy;
    side->freed_at = NULL;
    side_describe_access(side, op, access);
}

/* An op that takes one buffer as both its operands, as in x * x, races with it once. */
static bool repeats_previous(const struct op *op, size_t index)
{
    const struct access *access = &op->accesses[index];
    return index > 0 && access[-1].direction == access->direction &&
           access[-1].certainty == access->certainty &&
           view_equals(&access[-1].view, &access->view);
}

bool access_is_checked(const struct op *op, size_t index)
{
    return op->accesses[index].certainty != CERTAINTY_UNKNOWN && !repeats_previous(op, index);
}

enum overlap sides_overlap(const struct race_side *a, const struct race_side *b)
{
    /* One kernel on two streams, with guessed extents, is most likely sharing out a buffer. */
    if (access_is_inferred(&a->access) && access_is_inferred(&b->access) &&
        a->label.name == b->label.name) {
        return OVERLAP_UNDECIDED;
    }
    if (!access_is_somewhere(&a->access) && !access_is_somewhere(&b->access)) {
        return view_overlap(&a->access.view, &b->access.view);
    }
    /* An access "somewhere in here" meets only one that takes in all of "here". */
    const struct race_side *vague = access_is_somewhere(&a->access) ? a : b;
    const struct race_side *other = access_is_somewhere(&a->access) ? b : a;
    bool must_meet = !access_is_somewhere(&other->access) &&
                     view_covers(&other->access.view, &vague->access.view);
    return must_meet ? OVERLAP_YES : OVERLAP_UNDECIDED;
}

bool access_supersedes(const struct access *later, const struct access *earlier,
                       enum ordering ordering)
{
    if (ordering != ORDERED || (earlier->direction & WRITES && !(later->direction & WRITES))) {
        return false;
    }
    if (access_is_whole(later)) {
        return view_covers(&later->view, &earlier->view);
    }
    return later->certainty == earlier->certainty && view_equals(&later->view, &earlier->view);
}
