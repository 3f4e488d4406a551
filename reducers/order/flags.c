#include "reducers/order/flags.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    FLAG_BYTES = 128, /* a few words, or one that is padded to a line of the GPU's cache */
    REMEMBERED_SIGNS = 32
};

/* One stream's write to a flag, and another's kernel that reads it. */
struct handshake {
    struct clock raised_after;
    struct moment spin;
};

static struct clock told_to_host;
static struct handshake handshakes[REMEMBERED_SIGNS];
static uint64_t handshake_count;
static struct moment bare_spins[REMEMBERED_SIGNS]; /* kernels that were given nothing but flags */
static uint64_t bare_spin_count;

static struct moment latest_of(const struct stream *stream)
{
    return clock_last(&stream->clock, stream->lane);
}

static bool is_hand_written(const struct access *access)
{
    return access->certainty == CERTAINTY_INFERRED || access->certainty == CERTAINTY_LOCATED;
}

/* A word with a buffer to itself, or a small buffer of which the op was not told a length. */
static bool is_like_flag(const struct access *access)
{
    uint64_t size = view_size(&access->view);
    if (size > FLAG_BYTES || dtype_is_float(access->dtype)) {
        return false;
    }
    const struct buffer *buffer = memory_buffer_at(access->view.base);
    struct range whole = buffer != NULL ? buffer_range(buffer) : RANGE_OF_EVERYTHING;
    bool has_length = access->certainty != CERTAINTY_LOCATED && size > 1;
    return whole.end - whole.start <= (has_length ? WORD_BYTES : FLAG_BYTES);
}

bool access_may_spin(const struct access *access)
{
    return is_hand_written(access) && access->direction & READS && is_like_flag(access);
}

/* PyTorch downloads single numbers all the time, and waits for those in the usual ways. */
static bool may_tell_host(const struct op *op, const struct access *access)
{
    bool may_raise = op->is_copy ? !memory_has_had_blocks() : is_hand_written(access);
    if (!may_raise || !(access->direction & WRITES) || !is_like_flag(access)) {
        return false;
    }
    const struct buffer *allocation = memory_allocation_at(access->view.base);
    return allocation != NULL &&
           (allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_MANAGED);
}

bool op_may_use_flag(const struct op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        if (access_may_spin(&op->accesses[i]) || may_tell_host(op, &op->accesses[i])) {
            return true;
        }
    }
    return false;
}

void flags_note_word_written(const struct stream *stream)
{
    clock_join(&told_to_host, &stream->clock);
}

void flags_note_op(const struct op *op)
{
    bool has_only_flags = op->access_count > 0;
    for (size_t i = 0; i < op->access_count; i++) {
        has_only_flags = has_only_flags && access_may_spin(&op->accesses[i]);
        if (may_tell_host(op, &op->accesses[i])) {
            flags_note_word_written(op->stream);
        }
    }
    if (has_only_flags) {
        bare_spins[bare_spin_count++ % REMEMBERED_SIGNS] = latest_of(op->stream);
    }
}

static void add_handshake(const struct race_side *raiser, struct moment raise,
                          const struct race_side *spinner, struct moment spin)
{
    /* Code that does not use const seems only to read. */
    bool may_raise =
        raiser->access.direction & WRITES ||
        (is_hand_written(&raiser->access) && raiser->label.name != spinner->label.name);
    if (!may_raise || !access_may_spin(&spinner->access)) {
        return;
    }
    struct handshake *handshake = &handshakes[handshake_count++ % REMEMBERED_SIGNS];
    handshake->spin = spin;
    clock_clear(&handshake->raised_after);
    clock_join(&handshake->raised_after, &stream_in_lane(raise.lane)->clock);
    handshake->raised_after.ticks[raise.lane] = raise.tick;
}

void flags_note_pair(const struct pair *pair)
{
    if (pair->later_stream != NULL && pair->earlier->act == ACT_ACCESS) {
        struct moment now = latest_of(pair->later_stream);
        add_handshake(pair->earlier, pair->earlier_moment, pair->later, now);
        add_handshake(pair->later, now, pair->earlier, pair->earlier_moment);
    }
}

bool host_may_have_seen_flag(struct moment moment)
{
    return clock_has_passed(&told_to_host, moment);
}

/* Then the order may be the reverse of the order of issue, by a flag that is yet to be raised. */
static bool is_held_back(struct moment moment, const struct stream *stream)
{
    for (size_t i = 0; i < min_u64(bare_spin_count, REMEMBERED_SIGNS); i++) {
        struct moment spin = bare_spins[i];
        if (spin.lane == moment.lane && spin.tick < moment.tick &&
            stream_has_passed(stream, spin) == UNORDERED) {
            return true;
        }
    }
    return false;
}

bool kernel_may_have_seen_flag(struct moment moment, const struct stream *stream)
{
    for (size_t i = 0; i < min_u64(handshake_count, REMEMBERED_SIGNS); i++) {
        if (clock_has_passed(&handshakes[i].raised_after, moment) &&
            stream_has_passed(stream, handshakes[i].spin) != UNORDERED) {
            return true;
        }
    }
    return is_held_back(moment, stream);
}
