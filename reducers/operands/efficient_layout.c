/* Releases differ in the width of some fields, and in whether query heads can share a key head. */
#include "reducers/operands/efficient_layout.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

/* The older struct's bytes from one field up to another, which are as they were. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define UNCHANGED(type, from, to) \
    alignas(uint64_t) char from[offsetof(type, to) - offsetof(type, from)]
#define UNCHANGED_REST(type, from) alignas(uint64_t) char from[sizeof(type) - offsetof(type, from)]
#define COPY_BACK(older, newer, from)                                            \
    memcpy((char *)(older) + offsetof(__typeof__(*(older)), from), (newer).from, \
           sizeof((newer).from))
// NOLINTEND(bugprone-macro-parentheses)

static const struct resized_word NARROW_FORWARD[] = {NARROW_RANDOM_STATE(struct forward)};
static const struct resized_word NARROW_BACKWARD[] = {NARROW_RANDOM_STATE(struct backward)};

#define NARROW(field) {offsetof(struct backward, field), sizeof(int32_t)}
static const struct resized_word NARROW_BACKWARD_ROWS[] = {NARROW(query_row),
                                                           NARROW(key_row),
                                                           NARROW(value_row),
                                                           NARROW(bias_row),
                                                           NARROW(d_output_row),
                                                           NARROW(d_bias_row),
                                                           NARROW_RANDOM_STATE(struct backward)};

static const struct resizings UNGROUPED_BACKWARDS[] = {
    {NULL, 0}, RESIZINGS(NARROW_BACKWARD), RESIZINGS(NARROW_BACKWARD_ROWS)};

struct newer_forward {
    UNCHANGED(struct forward, query, batches);
    int32_t batches, first_batch, first_head, heads, heads_per_key;
    uint8_t has_dropout;
    UNCHANGED_REST(struct forward, dropout_offset);
};

/* Of PyTorch 2.14. */
struct grouped_backward {
    UNCHANGED(struct backward, query, heads);
    int32_t heads, heads_per_key;
    uint8_t mask_type;
    UNCHANGED_REST(struct backward, query_row);
};

struct newer_backward {
    UNCHANGED(struct backward, query, heads);
    int32_t heads, heads_per_key;
    uint8_t mask_type;
    UNCHANGED(struct backward, query_row, query_head);
    int64_t query_head, key_head, value_head;
    UNCHANGED(struct backward, bias_head, batches);
    int32_t batches, first_batch, first_head;
    int16_t key_splits;
    UNCHANGED_REST(struct backward, d_output_batch);
};

/*
 * PyTorch 2.14 has its heads per key where the flag was, and the flag in what was padding, so the
 * size does not tell the two apart. A flag is never above 1.
 */
static int32_t key_heads_in_older_size(struct forward *p)
{
    if (p->has_dropout <= 1) {
        return p->heads;
    }
    struct {
        int32_t heads_per_key;
        uint8_t has_dropout;
    } moved;
    memcpy(&moved, (const char *)p + offsetof(struct forward, has_dropout), sizeof(moved));
    p->has_dropout = moved.has_dropout;
    return moved.heads_per_key > 0 ? p->heads / moved.heads_per_key : 0;
}

int32_t efficient_read_forward(const struct launch *launch, struct forward *p)
{
    struct newer_forward newer;
    if (launch_read_resized(launch, p, sizeof(*p), (struct resizings)RESIZINGS(NARROW_FORWARD))) {
        return p->heads;
    }
    if (launch_read_struct(launch, p, sizeof(*p))) {
        return key_heads_in_older_size(p);
    }
    if (!launch_read_struct(launch, &newer, sizeof(newer)) || newer.first_batch != 0 ||
        newer.first_head != 0 || newer.heads_per_key < 1) {
        return 0;
    }
    COPY_BACK(p, newer, query);
    COPY_BACK(p, newer, dropout_offset);
    p->batches = newer.batches;
    p->heads = newer.heads;
    p->has_dropout = newer.has_dropout;
    return newer.heads / newer.heads_per_key;
}

static int32_t read_grouped_backward(const struct launch *launch, struct backward *p)
{
    struct grouped_backward grouped;
    if (!launch_read_struct(launch, &grouped, sizeof(grouped)) || grouped.heads_per_key < 1) {
        return 0;
    }
    COPY_BACK(p, grouped, query);
    COPY_BACK(p, grouped, query_row);
    p->heads = grouped.heads;
    p->mask_type = grouped.mask_type;
    return grouped.heads / grouped.heads_per_key;
}

int32_t efficient_read_backward(const struct launch *launch, struct backward *p)
{
    struct newer_backward newer;
    for (size_t i = 0; i < COUNT_OF(UNGROUPED_BACKWARDS); i++) {
        if (launch_read_resized(launch, p, sizeof(*p), UNGROUPED_BACKWARDS[i])) {
            return p->heads;
        }
    }
    if (!launch_read_struct(launch, &newer, sizeof(newer))) {
        return read_grouped_backward(launch, p);
    }
    if (newer.first_batch != 0 || newer.first_head != 0 || newer.heads_per_key < 1 ||
        newer.query_head > INT32_MAX || newer.key_head > INT32_MAX ||
        newer.value_head > INT32_MAX) {
        return 0;
    }
    COPY_BACK(p, newer, query);
    COPY_BACK(p, newer, query_row);
    COPY_BACK(p, newer, bias_head);
    COPY_BACK(p, newer, d_output_batch);
    p->heads = newer.heads;
    p->mask_type = newer.mask_type;
    p->query_head = (int32_t)newer.query_head;
    p->key_head = (int32_t)newer.key_head;
    p->value_head = (int32_t)newer.value_head;
    p->batches = newer.batches;
    p->key_splits = newer.key_splits;
    return newer.heads / newer.heads_per_key;
}
