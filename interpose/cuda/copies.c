#include "interpose/cuda/copies.h"

#include <string.h>

#include "common/loader/driver_failure.h"
#include "interpose/call/issue.h"
#include "interpose/core/emit.h"

enum placement {
    PLACE_DEVICE,
    PLACE_MANAGED,
    PLACE_PINNED,
    PLACE_PAGEABLE
};

static bool is_on_host(enum placement place)
{
    return place == PLACE_PINNED || place == PLACE_PAGEABLE;
}

/* For mappings and pools, which may be the host's, and memory whose allocation was not seen. */
static enum placement ask_driver(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *answer = &type;
    DRIVER_NEED(cuPointerGetAttributes, 1, &attribute, &answer, address);
    if (type == 0) {
        return PLACE_PAGEABLE;
    }
    return type == CU_MEMORYTYPE_HOST ? PLACE_PINNED : PLACE_DEVICE;
}

static enum placement place_of(const struct view *view)
{
    if (view->base == 0) {
        return PLACE_DEVICE;
    }
    enum memory_kind kind = MEMORY_DEVICE;
    if (!engine_allocation_at(view->base, &kind) || kind == MEMORY_MAPPED ||
        kind == MEMORY_STREAM_ORDERED) {
        return ask_driver(view->base);
    }
    if (kind == MEMORY_MANAGED) {
        return PLACE_MANAGED;
    }
    return kind == MEMORY_PINNED ? PLACE_PINNED : PLACE_DEVICE;
}

/*
 * From NVIDIA's "API synchronization behavior". Where that says "might", and drivers do block, the
 * host is taken to have passed the copy in practice: that raises no error.
 */
static enum ordering how_copy_blocks(enum placement target, enum placement source, enum form form)
{
    if (is_on_host(target) && is_on_host(source)) {
        return ORDERED;
    }
    if (form == FORM_ASYNC) {
        return target == PLACE_PAGEABLE ? ORDERED_IN_PRACTICE : UNORDERED;
    }
    if (is_on_host(target) || source == PLACE_PINNED) {
        return ORDERED;
    }
    return target == PLACE_MANAGED || source == PLACE_MANAGED ? ORDERED_IN_PRACTICE : UNORDERED;
}

/*
 * Pageable memory is staged before the call returns, so no stream ever races on it. Values are not
 * followed through any memory that the host can change unseen.
 */
static void add_side(struct op *op, struct view view, enum placement place,
                     enum direction direction)
{
    if (place != PLACE_PAGEABLE && view.base != 0) {
        op_add_exact(op, view, place == PLACE_DEVICE ? DTYPE_UNKNOWN : DTYPE_OTHER, direction);
    }
}

static void add_transfer(struct call *call, struct op *op, struct transfer transfer, enum form form)
{
    enum placement target = place_of(&transfer.target);
    enum placement source = place_of(&transfer.source);
    if (!transfer.reads_during_call || !is_on_host(source)) {
        add_side(op, transfer.source, source, READS);
    }
    add_side(op, transfer.target, target, WRITES);
    if (is_on_host(source)) {
        op->effect = EFFECT_UPLOAD;
    } else if (is_on_host(target)) {
        op->reads_into = SINK_HOST;
    }
    enum ordering blocks = how_copy_blocks(target, source, form);
    call->blocks_host = blocks > call->blocks_host ? blocks : call->blocks_host;

    /* This one waits for the stream's earlier work, and then returns with the copy still running.
     */
    if (form == FORM_SYNC && source == PLACE_PAGEABLE && blocks == UNORDERED) {
        call_await(call, (struct host_wait){WAITER_SYNCHRONISES, .stream = op->stream});
    }
}

void on_copies(struct call *call, struct transfer (*transfer_at)(const void *batch, size_t index),
               const void *batch, size_t count, void *stream, enum form form)
{
    struct op *op = issue_begin(call, stream);
    if (op == NULL) {
        return;
    }
    op->is_copy = true;
    op->effect = EFFECT_COPY;
    for (size_t i = 0; i < count; i++) {
        struct transfer transfer = transfer_at(batch, i);
        op->has_unseen_inputs |= transfer.has_unknown_target;
        op->may_write_anywhere |= transfer.has_unknown_target;
        if (transfer.source.run != 0) {
            add_transfer(call, op, transfer, form);
        }
    }
    for (size_t i = 0; count == 1 && i < op->access_count; i++) {
        op->accesses[i].flow = FLOW_IN_ORDER;
    }
    issue_submit(call, SEEN_COPIES);
}

static struct transfer transfer_in_array(const void *batch, size_t index)
{
    return ((const struct transfer *)batch)[index];
}

void on_copy(struct call *call, uint64_t target, uint64_t source, uint64_t size, void *stream,
             enum form form)
{
    struct transfer transfer = transfer_of_bytes(target, source, size);
    on_copies(call, transfer_in_array, &transfer, 1, stream, form);
}

static struct view view_of_box(struct pitched side, struct extent extent)
{
    uint64_t slice = side.pitch * side.rows_per_slice;
    uint64_t offset = side.z * slice + side.y * side.pitch + side.x;
    return view_of_rows(side.address != 0 ? side.address + offset : 0, extent.width,
                        (struct axis){extent.height, (int64_t)side.pitch},
                        (struct axis){extent.depth, (int64_t)slice});
}

struct transfer transfer_of_boxes(struct pitched target, struct pitched source,
                                  struct extent extent)
{
    return (struct transfer){.target = view_of_box(target, extent),
                             .source = view_of_box(source, extent)};
}

void on_box_copy(struct call *call, struct pitched target, struct pitched source,
                 struct extent extent, void *stream, enum form form)
{
    struct transfer transfer = transfer_of_boxes(target, source, extent);
    on_copies(call, transfer_in_array, &transfer, 1, stream, form);
}

/* The runtime gives pointers and the driver 64-bit integers. */
struct linear_batch {
    const char *targets;
    const char *sources;
    const size_t *sizes;
    struct batch_attributes attributes;
};

static struct view linear_view(const char *addresses, size_t index, size_t size)
{
    uint64_t address = 0;
    memcpy(&address, addresses + index * sizeof(address), sizeof(address));
    return view_of_bytes(address, size);
}

static bool is_read_during_call(struct batch_attributes attributes, size_t index)
{
    const CUmemcpyAttributes *items = attributes.items;
    for (size_t i = attributes.count; i-- > 0;) {
        if (attributes.first_indices[i] <= index) {
            return items[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
        }
    }
    return false;
}

static struct transfer transfer_in_linear_batch(const void *data, size_t index)
{
    const struct linear_batch *batch = data;
    return (struct transfer){.target = linear_view(batch->targets, index, batch->sizes[index]),
                             .source = linear_view(batch->sources, index, batch->sizes[index]),
                             .reads_during_call = is_read_during_call(batch->attributes, index)};
}

void on_copy_batch(struct call *call, const void *targets, const void *sources, const size_t *sizes,
                   size_t count, struct batch_attributes attributes, void *stream)
{
    struct linear_batch batch = {targets, sources, sizes, attributes};
    if (targets != NULL && sources != NULL && sizes != NULL && attributes.items != NULL &&
        attributes.first_indices != NULL) {
        on_copies(call, transfer_in_linear_batch, &batch, count, stream, FORM_ASYNC);
    }
}

/* A weak pass of everything is the cheapest thing that orders both devices' past and future. */
void on_peer_copy(struct call *call, struct transfer transfer)
{
    if (!call_is_nested(call) && guard_is_running()) {
        struct awaited everything = {0};
        struct event wait = {EVENT_HOST_WAIT, BEFORE_CALL, .awaited = &everything,
                             .host_wait.waiter = WAITER_IS_WOKEN};
        emit(&wait);
        wait.when = AFTER_SUCCESS;
        emit(&wait);
        clock_free(&everything.work);
    }
    call->blocks_host = ORDERED_IN_PRACTICE;
    on_copies(call, transfer_in_array, &transfer, 1, NULL, FORM_SYNC);
}

void on_box_memset(struct call *call, struct pitched target, struct extent extent, void *stream,
                   enum form form)
{
    struct op *op = issue_begin(call, stream);
    if (op == NULL) {
        return;
    }
    struct view view = view_of_box(target, extent);
    op->effect = EFFECT_MOVE;
    op_add_exact(op, view, DTYPE_UNKNOWN, WRITES);
    if (form == FORM_SYNC && place_of(&view) != PLACE_DEVICE) {
        call->blocks_host = ORDERED;
    }
    issue_submit(call, SEEN_COPIES);
}

void on_memset(struct call *call, uint64_t target, uint64_t size, void *stream, enum form form)
{
    on_box_memset(call, rows_at(target, size), (struct extent){size, 1, 1}, stream, form);
}
