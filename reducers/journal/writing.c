#include "reducers/journal/writing.h"

#include <string.h>

#include "reducers/journal/entries.h"
#include "reducers/operands/footprint.h"
#include "reducers/scan/held.h"

/* The call whose tensors were written last. The journal's lock covers it. */
static struct {
    const struct operator_call *call;
    uint64_t digest;
} last;

static enum journal_outcome close_at(const void *end)
{
    return journal_close(end) ? JOURNAL_FULL : JOURNAL_WRITTEN;
}

/* Its wrapper, or that of the wait behind it, asks what the engine has made of it. */
static bool involves_host(const struct work *work)
{
    return work->blocks_host != UNORDERED || work->op->effect == EFFECT_UPLOAD ||
           work->op->reads_into != SINK_NONE;
}

bool journal_can_take_work(struct work *work)
{
    struct op *op = work->op;
    if (op->may_scan_before || op->may_scan_after || scans_are_held() || work->captured != NULL ||
        involves_host(work) || work->event_ahead != 0 || work->event_behind != 0) {
        return false;
    }
    if (work->launch == NULL) {
        return true;
    }
    if (!footprint_is_iterators(work->launch)) {
        return footprint_can_wait(work->launch);
    }
    work->footprint = FOOTPRINT_IN_ITERATOR;
    if (op->look != LOOK_NONE || footprint_needs_constant(work->launch->kernel)) {
        footprint_from_iterator(op, work->launch);
        work->footprint = FOOTPRINT_FOUND;
    }
    return true;
}

static char *put(char *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

static char *put_access(char *at, const struct access *access)
{
    at = put(at, access, ACCESS_HEAD_SIZE);
    at = put(at, &access->summed, sizeof(access->summed));
    for (uint32_t i = 0; i < access->view.rank; i++) {
        at = put(at, &access->view.axes[i], sizeof(struct axis));
    }
    return at;
}

static char *put_tensors(char *at, const struct operator_tensor *tensors, size_t count)
{
    return count > 0 ? put(at, tensors, count * sizeof(*tensors)) : at;
}

static char *put_parameters(char *at, const struct launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const struct parameter *parameter = &kernel->parameters[i];
        const char *bytes = launch_bytes_of(launch, i);
        if (bytes != NULL) {
            memcpy(at + parameter->offset, bytes, parameter->size);
        } else {
            memset(at + parameter->offset, 0, parameter->size);
        }
    }
    return at + journal_aligned(kernel_parameter_bytes(kernel));
}

static size_t room_for_launch(const struct launch *launch)
{
    const struct operator_call *call = launch->operator_call;
    size_t tensors = call != NULL ? call->argument_count + call->newborn_count : 0;
    return sizeof(struct launch_entry) + journal_aligned(kernel_parameter_bytes(launch->kernel)) +
           iterator_snapshot_size(launch->iterator) + sizeof(*call) +
           tensors * sizeof(struct operator_tensor);
}

/* An operator on long lists makes many launches, so its tensors are written only once. */
static char *put_call(char *at, struct operator_call *call, struct launch_entry *entry)
{
    bool is_same = call->has_deferred_launch && last.call == call && last.digest == call->digest;
    entry->call = is_same ? CALL_AS_BEFORE : CALL_NEW;
    if (!is_same) {
        at = put(at, call, sizeof(*call));
        at = put_tensors(at, call->arguments, call->argument_count);
        at = put_tensors(at, call->newborns, call->newborn_count);
    }
    call->has_deferred_launch = true;
    last.call = call;
    last.digest = call->digest;
    return at;
}

__attribute__((noinline)) static char *put_launch(char *at, const struct launch *launch)
{
    struct launch_entry *entry = (void *)at;
    *entry = (struct launch_entry){*launch, CALL_NONE};
    entry->launch.packed_size = kernel_parameter_bytes(launch->kernel);
    at = put_parameters((char *)(entry + 1), launch);
    at = put(at, launch->iterator, iterator_snapshot_size(launch->iterator));
    return launch->operator_call != NULL ? put_call(at, launch->operator_call, entry) : at;
}

enum journal_outcome journal_write_work(const struct work *work)
{
    const struct op *op = work->op;
    const struct launch *launch = work->launch;
    bool has_iterator = launch != NULL && work->footprint == FOOTPRINT_IN_ITERATOR;
    bool has_launch = launch != NULL && work->footprint == FOOTPRINT_UNKNOWN;
    size_t iterator_size = has_iterator ? iterator_snapshot_size(launch->iterator) : 0;
    size_t room = sizeof(struct work_entry) + op->access_count * sizeof(struct access) +
                  (has_launch ? room_for_launch(launch) : iterator_size);
    struct work_entry *entry = (void *)journal_open(room);
    entry->kind = ENTRY_WORK;
    entry->counter = work->counter;
    entry->is_programmatic = work->is_programmatic;
    entry->sequel = THEN_NOTHING;
    entry->kernel = launch != NULL ? launch->kernel : NULL;
    entry->forecast = work->forecast;
    entry->op = *op;
    char *at = (char *)(entry + 1);
    for (size_t i = 0; i < op->access_count; i++) {
        at = put_access(at, &op->accesses[i]);
    }
    if (has_iterator) {
        entry->sequel = THEN_ITERATOR;
        at = put(at, launch->iterator, iterator_size);
    } else if (has_launch) {
        entry->sequel = THEN_LAUNCH;
        at = put_launch(at, launch);
    }
    return close_at(at);
}

static enum journal_outcome write_block(const struct allocation *block)
{
    struct block_entry *entry = (void *)journal_open(sizeof(*entry));
    *entry = (struct block_entry){ENTRY_BLOCK, block->is_pooled, block->range, block->site,
                                  block->own_stream};
    return close_at(entry + 1);
}

static enum journal_outcome write_tensor(const struct memory_use *use)
{
    struct tensor_entry *entry = (void *)journal_open(sizeof(*entry));
    *entry = (struct tensor_entry){ENTRY_TENSOR, use->address, *use->tensor};
    return close_at(entry + 1);
}

static enum journal_outcome write_block_free(const struct release *release)
{
    struct block_free_entry *entry = (void *)journal_open(sizeof(*entry));
    *entry =
        (struct block_free_entry){ENTRY_BLOCK_FREE, release->address, release->name, release->site};
    return close_at(entry + 1);
}

static enum journal_outcome write_sync(const struct event *event)
{
    struct sync_entry *entry = (void *)journal_open(sizeof(*entry));
    *entry = (struct sync_entry){ENTRY_SYNC, event->is_nested, event->sync};
    return close_at(entry + 1);
}

enum journal_outcome journal_write_event(const struct event *event)
{
    if (event->kind == EVENT_ALLOCATION && event->allocation.kind == MEMORY_BLOCK) {
        return write_block(&event->allocation);
    }
    if (event->kind == EVENT_MEMORY_USE && event->memory_use.use == USE_TENSOR) {
        return write_tensor(&event->memory_use);
    }
    if (event->kind == EVENT_RELEASE && event->release.action == RELEASE_BLOCK) {
        return write_block_free(&event->release);
    }
    return event->kind == EVENT_SYNC ? write_sync(event) : JOURNAL_REFUSED;
}
