/* A buffer's life: its allocation, what it is used for, and its release. */
#include "reducers/graphs/graph_buffers.h"
#include "reducers/graphs/recording.h"
#include "reducers/handlers/handlers.h"
#include "reducers/memory/aliases.h"
#include "reducers/order/host_transfers.h"
#include "reducers/order/order.h"
#include "reducers/scan/held.h"
#include "reducers/values/shadow_map.h"

static void forget_contents(struct range range)
{
    struct view view = view_of_bytes(range.start, range.end - range.start);
    shadow_erase(&view);
}

static void forget_buffers(struct range range, enum memory_kind kind)
{
    memory_remove_allocations(range, kind);
    held_scans_drop_in(range);
    host_transfers_forget(range);
    forget_contents(range);
}

void handle_allocation(struct event *event)
{
    const struct allocation *made = &event->allocation;
    order_note_new_memory(made->range);
    if (made->kind == MEMORY_BLOCK) {
        forget_contents(made->range);
    } else {
        /* A device reset frees memory without any call to free it. */
        forget_buffers(made->range, made->kind);
        order_forget(made->range);
    }
    struct buffer *buffer = memory_add(made->range, made->kind, made->context, made->site);
    buffer->own_stream = made->own_stream;
    buffer->cannot_be_protected = made->cannot_be_protected;
    if (made->is_pooled) {
        memory_mark_pooled(made->range);
    }
    if (made->kind == MEMORY_MAPPED) {
        aliases_note_mapping(buffer, made->backing);
    } else if (made->kind == MEMORY_STREAM_ORDERED) {
        order_check_lifetime(ACT_ALLOCATE, made->range, *made->label, made->stream);
    }
}

/* The one behind this range, if `size` bytes from the address reach that far. */
static struct buffer *allocation_after(struct range range, uint64_t address, uint64_t size)
{
    return range.end - address < size ? memory_allocation_at(range.end) : NULL;
}

static void tell_graphs(const struct buffer *buffer, const struct release *release)
{
    if (release->site != NULL && graph_buffers_exist() &&
        buffer->node.range.start == release->address && graph_needs(buffer)) {
        graph_note_free(buffer, release->name, release->site);
    }
}

static void release_block(const struct release *release)
{
    struct buffer *block = memory_block_at(release->address);
    if (block != NULL) {
        tell_graphs(block, release);
        if (recordings_are_open()) {
            /* The allocator puts its events off until the capture ends, where they go unnoticed. */
            order_note_block_kept(block->node.range, block->serial, NULL);
        }
        order_note_block_free(block->node.range, block->serial, release->site);
        forget_contents(block->node.range);
        memory_remove_block(block);
    }
}

/*
 * Once a free has returned, another thread may already have been given the address. So allocations
 * are marked before the call, which also keeps scans off them, and only marked ones are forgotten.
 */
static void begin_release(struct release *release, struct awaited *awaited)
{
    struct buffer *first = memory_allocation_at(release->address);
    release->is_known = first != NULL && first->node.range.start == release->address;
    if (!release->is_known) {
        return;
    }
    for (struct buffer *each = first; each != NULL;
         each = allocation_after(each->node.range, release->address, release->size)) {
        each->freeing_call = release;
        held_scans_drop_in(each->node.range);
        host_transfers_forget(each->node.range); /* the driver must get its pages back open */
    }
    release->wants_site = graph_buffers_exist() && graph_needs(first);
    /* It is the job's duty to order the uses of a pool's memory before its release. */
    bool is_plain = release->action == RELEASE_FREE;
    release->wants_label =
        is_plain ? first->kind == MEMORY_STREAM_ORDERED : release->stream != NULL;
    if (is_plain && !release->wants_label) {
        /* Drivers wait for the device first, though NVIDIA does not promise that. */
        note_work_of_context(context_root(first->context), &awaited->work);
        awaited->ordering = ORDERED_IN_PRACTICE;
    }
}

static void end_release(const struct release *release, bool is_freed)
{
    struct buffer *each = memory_allocation_at(release->address);
    while (each != NULL && each->freeing_call == release) {
        struct range range = each->node.range;
        each->freeing_call = NULL;
        if (is_freed) {
            tell_graphs(each, release);
            if (release->label != NULL) {
                order_check_lifetime(ACT_FREE, range, *release->label, release->stream);
            } else {
                order_forget(range);
            }
            forget_buffers(range, each->kind);
        }
        each = allocation_after(range, release->address, release->size);
    }
}

void handle_release(struct event *event)
{
    if (event->release.action == RELEASE_BLOCK) {
        release_block(&event->release);
    } else if (event->when == BEFORE_CALL) {
        begin_release(&event->release, event->awaited);
    } else {
        end_release(&event->release, event->when == AFTER_SUCCESS);
    }
}

static void share(uint64_t address, uint64_t size)
{
    for (struct buffer *each = memory_allocation_at(address); each != NULL;
         each = allocation_after(each->node.range, address, size)) {
        memory_mark_shared(each);
    }
    shadow_distrust_all(NULL);
}

static void note_tensor(uint64_t address, const struct tensor *tensor)
{
    struct buffer *block = memory_block_at(address);
    if (block != NULL && address + tensor->bytes <= block->node.range.end) {
        block->tensor = *tensor;
    }
}

static void note_placeholder(uint64_t address)
{
    struct buffer *block = memory_buffer_at(address);
    if (block != NULL) {
        block->is_placeholder = true;
    }
}

/* One that shares its block with others is left out. */
static void note_module_buffer(struct range range)
{
    struct buffer *block = memory_block_at(range.start);
    if (block != NULL && range_contains(range, buffer_range(block))) {
        block->is_module_buffer = true;
    }
}

void handle_memory_use(struct event *event)
{
    const struct memory_use *use = &event->memory_use;
    switch (use->use) {
    case USE_SHARED:
        share(use->address, use->size);
        break;
    case USE_BACKING_SHARED:
        aliases_note_export(use->address);
        shadow_distrust_all(NULL);
        break;
    case USE_BACKING_RELEASED:
        aliases_forget_handle(use->address);
        break;
    case USE_POOLED:
        memory_mark_pooled((struct range){use->address, use->address + use->size});
        break;
    case USE_WEIGHT:
        plan_note_weight(&(struct view){.base = use->address, .run = use->size});
        break;
    case USE_MODULE_BUFFER:
        note_module_buffer((struct range){use->address, use->address + use->size});
        break;
    case USE_PLACEHOLDER:
        note_placeholder(use->address);
        break;
    case USE_TENSOR:
        note_tensor(use->address, use->tensor);
        break;
    case USE_HOST_TENSOR:
        host_transfers_note_birth(use->address);
        break;
    }
}
