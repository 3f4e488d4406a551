#include "reducers/journal/reading.h"

#include <string.h>

#include "common/containers/array.h"
#include "reducers/journal/entries.h"
#include "reducers/operands/footprint.h"

static struct op op;
static struct launch launch;

/* The latest operator's call, as its launches so far have left it. */
static struct operator_call call;
static ARRAY_OF(struct operator_tensor) tensors;

static const void *take(struct journal_pages *pages, size_t size)
{
    const char *bytes = pages->start;
    pages->start += size;
    INVARIANT(pages->start <= pages->end);
    return bytes;
}

#define TAKE(pages, type) ((const type *)take(pages, sizeof(type)))

static void read_access(struct journal_pages *pages, struct access *access)
{
    memcpy(access, take(pages, ACCESS_HEAD_SIZE), ACCESS_HEAD_SIZE);
    access->summed = *TAKE(pages, struct axis);
    for (uint32_t i = 0; i < access->view.rank; i++) {
        access->view.axes[i] = *TAKE(pages, struct axis);
    }
}

static void read_call(struct journal_pages *pages)
{
    call = *TAKE(pages, struct operator_call);
    tensors.count = 0;
    for (size_t i = 0; i < call.argument_count + call.newborn_count; i++) {
        APPEND(tensors, *TAKE(pages, struct operator_tensor));
    }
    call.arguments = tensors.items;
    call.newborns = call.newborn_count > 0 ? tensors.items + call.argument_count : NULL;
    call.indexed_count = 0;
}

static const struct iterator_snapshot *take_iterator(struct journal_pages *pages)
{
    return take(pages, iterator_snapshot_size((const void *)pages->start));
}

static void read_launch(struct journal_pages *pages)
{
    const struct launch_entry *entry = TAKE(pages, struct launch_entry);
    launch = entry->launch;
    launch.arguments = NULL;
    launch.packed = take(pages, journal_aligned(launch.packed_size));
    launch.iterator = take_iterator(pages);
    launch.operator_call = entry->call != CALL_NONE ? &call : NULL;
    if (entry->call == CALL_NEW) {
        read_call(pages);
    }
}

static struct work read_work(struct journal_pages *pages)
{
    const struct work_entry *entry = TAKE(pages, struct work_entry);
    struct access *accesses = op.accesses;
    size_t capacity = op.access_capacity;
    op = entry->op;
    op.accesses = accesses;
    op.access_capacity = capacity;
    op.access_count = 0;
    for (size_t i = 0; i < entry->op.access_count; i++) {
        read_access(pages, op_next_access(&op));
    }
    launch = (struct launch){.kernel = entry->kernel};
    if (entry->sequel == THEN_LAUNCH) {
        read_launch(pages);
    } else if (entry->sequel == THEN_ITERATOR) {
        launch.iterator = take_iterator(pages);
        footprint_from_iterator(&op, &launch);
    }
    return (struct work){
        .op = &op,
        .launch = entry->kernel != NULL ? &launch : NULL,
        .counter = entry->counter,
        .is_programmatic = entry->is_programmatic,
        .is_deferred = true,
        .footprint = entry->sequel == THEN_LAUNCH ? FOOTPRINT_UNKNOWN : FOOTPRINT_FOUND,
        .forecast = entry->forecast,
    };
}

void journal_read(struct journal_pages *pages, struct event *event)
{
    switch (*(const enum entry_kind *)(const void *)pages->start) {
    case ENTRY_BLOCK: {
        const struct block_entry *entry = TAKE(pages, struct block_entry);
        *event = (struct event){EVENT_ALLOCATION,
                                .allocation = {entry->range, MEMORY_BLOCK, .site = entry->site,
                                               .own_stream = entry->own_stream,
                                               .is_pooled = entry->is_pooled}};
        break;
    }
    case ENTRY_TENSOR: {
        const struct tensor_entry *entry = TAKE(pages, struct tensor_entry);
        *event = (struct event){
            EVENT_MEMORY_USE, .memory_use = {USE_TENSOR, entry->address, .tensor = &entry->tensor}};
        break;
    }
    case ENTRY_BLOCK_FREE: {
        const struct block_free_entry *entry = TAKE(pages, struct block_free_entry);
        *event =
            (struct event){EVENT_RELEASE, .release = {RELEASE_BLOCK, entry->address,
                                                      .name = entry->name, .site = entry->site}};
        break;
    }
    case ENTRY_SYNC: {
        const struct sync_entry *entry = TAKE(pages, struct sync_entry);
        *event = (struct event){EVENT_SYNC, .is_nested = entry->is_nested, .sync = entry->sync};
        break;
    }
    case ENTRY_WORK:
        *event = (struct event){EVENT_WORK, .work = read_work(pages)};
        break;
    }
}
