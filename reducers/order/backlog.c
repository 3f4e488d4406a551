#include "reducers/order/backlog.h"

#include "common/base/heap.h"

enum {
    ENTRY_LIMIT = 1 << 14,
    PREFETCH_BYTES = 256
};

/* Small, since it only passes through the caches. A view's axes are kept apart. */
struct waiting_access {
    uint64_t base;
    uint64_t run;
    uint64_t block_serial;
    uint64_t buffer_serial;
    const struct site *allocated_at;
    uint8_t rank;
    uint8_t dtype;
    uint8_t direction;
    uint8_t certainty;
    bool is_on_own_stream;
};

struct array {
    void *items;
    size_t count;
    size_t capacity;
};

static struct array ops;
static struct array accesses;
static struct array axes;
static struct array frees;

static inline void *append(struct array *array, size_t size)
{
    array->items = heap_make_room(array->items, array->count, &array->capacity, size);
    char *item = (char *)array->items + array->count++ * size;
    __builtin_prefetch((const void *)((uintptr_t)item + PREFETCH_BYTES), 1);
    return item;
}

#define NEXT_IN(array, type) (*(type *)append(&(array), sizeof(type)))

static struct issued_op *newest_op(void)
{
    return (struct issued_op *)ops.items + ops.count - 1;
}

static void clear(void)
{
    ops.count = accesses.count = axes.count = frees.count = 0;
}

void backlog_add_op(const struct op *op, struct moment moment)
{
    /* The newest op came after all the others. */
    if (ops.count > 0 && host_has_passed(newest_op()->moment) == ORDERED) {
        clear();
    }
    NEXT_IN(ops, struct issued_op) = issued_op_of(op, moment);
}

void backlog_add_access(const struct race_side *side)
{
    const struct access *access = &side->access;
    NEXT_IN(accesses, struct waiting_access) = (struct waiting_access){
        .base = access->view.base,
        .run = access->view.run,
        .block_serial = side->block_serial,
        .buffer_serial = side->buffer_serial,
        .allocated_at = side->allocated_at,
        .rank = (uint8_t)access->view.rank,
        .dtype = (uint8_t)access->dtype,
        .direction = (uint8_t)access->direction,
        .certainty = (uint8_t)access->certainty,
        .is_on_own_stream = side->is_on_own_stream,
    };
    for (uint32_t i = 0; i < access->view.rank; i++) {
        NEXT_IN(axes, struct axis) = access->view.axes[i];
    }
    newest_op()->access_count++;
}

void backlog_add_free(struct block_free freed)
{
    NEXT_IN(frees, struct block_free) = freed;
}

void backlog_list_ops(issued_op_array *list)
{
    for (size_t i = 0; i < ops.count; i++) {
        APPEND(*list, ((const struct issued_op *)ops.items)[i]);
    }
}

bool backlog_is_empty(void)
{
    return ops.count == 0;
}

bool backlog_is_full(void)
{
    return ops.count + accesses.count + frees.count >= ENTRY_LIMIT;
}

static void restore(struct race_side *side, const struct waiting_access *waiting, size_t first_axis)
{
    side->access = (struct access){
        .view = {.base = waiting->base, .run = waiting->run, .rank = waiting->rank},
        .dtype = waiting->dtype,
        .direction = waiting->direction,
        .certainty = waiting->certainty,
    };
    for (uint32_t i = 0; i < waiting->rank; i++) {
        side->access.view.axes[i] = ((const struct axis *)axes.items)[first_axis + i];
    }
    side->block_serial = waiting->block_serial;
    side->buffer_serial = waiting->buffer_serial;
    side->is_on_own_stream = waiting->is_on_own_stream;
    side->allocated_at = waiting->allocated_at;
}

void backlog_empty(void (*take_access)(const struct race_side *, struct moment),
                   void (*take_free)(struct block_free))
{
    const struct waiting_access *access = accesses.items;
    size_t first_axis = 0;
    for (size_t i = 0; i < ops.count; i++) {
        const struct issued_op *op = (const struct issued_op *)ops.items + i;
        struct race_side side = {.act = ACT_ACCESS, .label = op->label, .is_copy = op->is_copy};
        bool is_pending = host_has_passed(op->moment) != ORDERED;
        if (is_pending) {
            issued_ops_add(*op);
        }
        for (uint32_t taken = 0; taken < op->access_count; taken++, access++) {
            if (is_pending) {
                restore(&side, access, first_axis);
                take_access(&side, op->moment);
            }
            first_axis += access->rank;
        }
    }
    for (size_t i = 0; i < frees.count; i++) {
        take_free(((const struct block_free *)frees.items)[i]);
    }
    clear();
}
