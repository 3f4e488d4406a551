#include "reducers/memory/memory.h"

#include "common/containers/pool.h"
#include "common/results/vitals.h"

enum {
    RECENT_LOOKUPS = 64
};

/* Each part of an op's checking asks for the same few addresses. */
struct lookup {
    uint64_t address;
    uint64_t map_version;
    struct buffer *buffer;
};

static struct lookup recent_lookups[RECENT_LOOKUPS];
static uint64_t map_version;
static struct buffer *last_allocation; /* a caching allocator has few */
static struct pool spares;
static struct intervals allocations;
static struct intervals blocks;
static struct interval_list found;
static bool has_had_blocks;
static uint64_t last_serial;
static uint64_t last_touched_serial;
static uint64_t last_doubtful_serial;
static uint64_t last_blind_serial;
static uint64_t blind_writes;

static struct buffer *buffer_of(struct interval *node)
{
    return node != NULL ? CONTAINER_OF(node, struct buffer, node) : NULL;
}

static uint64_t device_bytes_of(const struct buffer *buffer)
{
    return buffer->kind <= MEMORY_MAPPED ? buffer->node.range.end - buffer->node.range.start : 0;
}

static void remove_from(struct intervals *set, struct buffer *buffer)
{
    intervals_remove(set, &buffer->node);
    last_allocation = last_allocation != buffer ? last_allocation : NULL;
    if (buffer->garbage != NULL) {
        heap_free(buffer->garbage);
    }
    pool_give_back(&spares, buffer);
    map_version++;
}

static void remove_all(struct intervals *set, struct range range)
{
    intervals_find(set, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        vitals.device_bytes -= device_bytes_of(buffer_of(found.items[i]));
        remove_from(set, buffer_of(found.items[i]));
    }
}

static void cut_from(struct buffer *allocation, struct buffer *block)
{
    allocation->has_blocks = true;
    block->is_pooled = block->is_pooled || allocation->is_pooled;
    block->is_shared = block->is_shared || allocation->is_shared;
}

/* A block may span several mappings. */
static void cut_from_allocations(struct buffer *block)
{
    struct buffer *first = memory_allocation_at(block->node.range.start);
    if (first != NULL && range_contains(first->node.range, block->node.range)) {
        cut_from(first, block);
        return;
    }
    intervals_find(&allocations, block->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        cut_from(buffer_of(found.items[i]), block);
    }
}

/* In this order, the search needs no walk through the tree. */
static void insert_block(struct buffer *block)
{
    intervals_insert(&blocks, &block->node);
    intervals_find(&blocks, block->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i] != &block->node) {
            remove_from(&blocks, buffer_of(found.items[i]));
        }
    }
}

/* An allocator may map memory anew under its live blocks, as when a model wakes from sleep. */
static void take_in_blocks(struct buffer *mapping)
{
    intervals_find(&blocks, mapping->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        mapping->is_pooled = mapping->is_pooled || buffer_of(found.items[i])->is_pooled;
    }
    mapping->has_blocks = found.count > 0;
}

struct buffer *memory_add(struct range range, enum memory_kind kind, const struct context *context,
                          const struct site *site)
{
    INVARIANT(range.start < range.end);
    struct buffer *buffer = POOL_TAKE(&spares, struct buffer);
    *buffer = (struct buffer){
        .node.range = range,
        .kind = kind,
        .context = context,
        .site = site,
        .serial = ++last_serial,
    };
    map_version++;
    if (kind == MEMORY_BLOCK) {
        cut_from_allocations(buffer);
        has_had_blocks = true;
        insert_block(buffer);
    } else {
        memory_remove_allocations(range, kind);
        take_in_blocks(buffer);
        intervals_insert(&allocations, &buffer->node);
        vitals.device_bytes += device_bytes_of(buffer);
    }
    return buffer;
}

void memory_remove_allocations(struct range range, enum memory_kind kind)
{
    remove_all(&allocations, range);
    if (kind != MEMORY_MAPPED) {
        remove_all(&blocks, range);
    }
}

void memory_remove_block(struct buffer *block)
{
    remove_from(&blocks, block);
}

struct buffer *memory_allocation_at(uint64_t address)
{
    if (last_allocation == NULL || !range_holds(last_allocation->node.range, address)) {
        last_allocation = buffer_of(intervals_at(&allocations, address));
    }
    return last_allocation;
}

struct buffer *memory_block_at(uint64_t address)
{
    return buffer_of(intervals_at(&blocks, address));
}

__attribute__((noinline)) static struct buffer *find_buffer(uint64_t address)
{
    struct buffer *block = memory_block_at(address);
    if (block != NULL) {
        return block;
    }
    struct buffer *allocation = memory_allocation_at(address);
    return allocation != NULL && !allocation->has_blocks ? allocation : NULL;
}

struct buffer *memory_buffer_at(uint64_t address)
{
    struct lookup *recent = &recent_lookups[hash_slot(address, RECENT_LOOKUPS)];
    if (recent->address != address || recent->map_version != map_version) {
        *recent = (struct lookup){address, map_version, find_buffer(address)};
    }
    return recent->buffer;
}

bool memory_has_had_blocks(void)
{
    return has_had_blocks;
}

struct range buffer_range(const struct buffer *buffer)
{
    struct range range = buffer->node.range;
    if (buffer->tensor.bytes != 0) {
        range.end = range.start + buffer->tensor.bytes;
    }
    return range;
}

static void note_write(struct buffer *buffer, const struct op *op, const struct access *access)
{
    if (op->scope.phase == PHASE_OPTIMIZER && op->scope.node == NULL) {
        buffer->last_update =
            access->certainty != CERTAINTY_UNKNOWN ? op->index : buffer->last_update;
    } else if (op->effect != EFFECT_FILL || op->scope.node != NULL) {
        buffer->last_new_data = op->index;
    }
}

static void note_blind_write(void)
{
    last_blind_serial = last_serial;
    blind_writes++;
}

void memory_note_op(const struct op *op)
{
    /* A kernel that is not known exactly may follow pointers that lie in device memory. */
    bool is_exact = !op->has_unseen_inputs;
    for (size_t i = 0; i < op->access_count; i++) {
        const struct access *access = &op->accesses[i];
        struct buffer *buffer = memory_buffer_at(access->view.base);
        if (buffer != NULL) {
            buffer->is_touched = true;
            buffer->is_unread_output = false;
            buffer->is_written = buffer->is_written || access->direction & WRITES;
        }
        if (buffer != NULL && access->direction & WRITES) {
            note_write(buffer, op, access);
        }
        is_exact = is_exact && !access_is_inferred(access);
    }
    if (!is_exact) {
        last_doubtful_serial = last_serial;
    }
    if (op->has_unseen_inputs || op->may_follow_pointers) {
        note_blind_write();
    }
}

void memory_touch_all(void)
{
    last_touched_serial = last_serial;
    note_blind_write();
}

uint64_t memory_blind_writes(void)
{
    return blind_writes;
}

bool buffer_is_fresh(const struct buffer *buffer)
{
    return !buffer->is_touched && buffer->serial > last_touched_serial;
}

static void mark_all_pooled(struct intervals *set, struct range range)
{
    intervals_find(set, range, &found);
    for (size_t i = 0; i < found.count; i++) {
        buffer_of(found.items[i])->is_pooled = true;
    }
}

void memory_mark_pooled(struct range range)
{
    mark_all_pooled(&allocations, range);
    mark_all_pooled(&blocks, range);
}

void memory_mark_shared(struct buffer *allocation)
{
    allocation->is_shared = true;
    intervals_find(&blocks, allocation->node.range, &found);
    for (size_t i = 0; i < found.count; i++) {
        buffer_of(found.items[i])->is_shared = true;
    }
}

bool buffer_may_have_new_data(const struct buffer *buffer, uint64_t since)
{
    return buffer->last_new_data >= since || buffer->serial <= last_touched_serial;
}

bool block_is_private(const struct buffer *block)
{
    const struct buffer *allocation = memory_allocation_at(block->node.range.start);
    return allocation != NULL && !allocation->is_shared &&
           (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_MAPPED);
}

bool block_has_had_no_write(const struct buffer *block)
{
    return !block->is_written && block->tensor.bytes != 0 && block->serial > last_blind_serial &&
           block_is_private(block);
}

bool block_is_unwritten(const struct buffer *block)
{
    return block_has_had_no_write(block) && block->serial > last_doubtful_serial;
}

bool fits_its_block(const struct view *view)
{
    const struct buffer *block = memory_block_at(view->base);
    return block == NULL || range_contains(block->node.range, view_range(view));
}

static bool is_mapped_throughout(const struct buffer *mapping, uint64_t end)
{
    while (mapping != NULL && mapping->freeing_call == NULL && mapping->node.range.end < end) {
        mapping = memory_allocation_at(mapping->node.range.end);
    }
    return mapping != NULL && mapping->freeing_call == NULL;
}

bool memory_is_scannable_in(const struct buffer *captured, struct range range,
                            const struct context *context)
{
    const struct buffer *allocation = memory_allocation_at(range.start);
    if (allocation == NULL || allocation->freeing_call != NULL ||
        (allocation->context != context &&
         context_root(allocation->context) != context_root(context))) {
        return false;
    }
    if (allocation->kind == MEMORY_MAPPED) {
        /* Only a device allocator's block vouches for it. A block may span several mappings. */
        if (allocation->is_pooled && range_contains(allocation->node.range, range)) {
            return true; /* it has held one, and a replay's outputs may now lie in none */
        }
        bool is_in_pool = captured != NULL && captured->is_pooled;
        const struct buffer *block = is_in_pool ? captured : memory_block_at(range.start);
        return block != NULL && range_contains(block->node.range, range) &&
               is_mapped_throughout(allocation, range.end);
    }
    return (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_STREAM_ORDERED) &&
           range_contains(allocation->node.range, range);
}

struct memory_facts memory_facts_of(struct range range)
{
    const struct buffer *allocation = memory_allocation_at(range.start);
    const struct buffer *buffer = memory_buffer_at(range.start);
    struct memory_facts facts = {0};
    if (allocation != NULL) {
        facts.scannable_in =
            memory_is_scannable_in(NULL, range, allocation->context) ? allocation->context : NULL;
    }
    if (buffer != NULL) {
        facts.buffer = buffer_range(buffer);
        facts.is_unwritten = block_is_unwritten(buffer);
        facts.is_placeholder = buffer->is_placeholder;
    }
    return facts;
}
