/* Running a copy, and when it blocks the host: NVIDIA's "API synchronization behavior". */
#include "sim/driver/copy.h"

#include "sim/driver/host_memory.h"
#include "sim/driver/memory.h"

#include <stdlib.h>
#include <string.h>

enum residence {
    IN_PAGEABLE,
    IN_PINNED,
    IN_MANAGED,
    IN_DEVICE,
};

struct pending_copy {
    struct copy copy;
    bool is_to_pageable;
    bool is_from_pageable;
    unsigned char *staging;
};

static bool is_empty(const struct copy *copy)
{
    return copy->width == 0 || copy->height == 0 || copy->depth == 0;
}

/* Bytes from the first to the last that the copy touches; SIZE_MAX when that overflows. */
static size_t span(const struct copy *copy, const struct place *place)
{
    __extension__ typedef unsigned __int128 wide;
    wide layers = (wide)(copy->depth - 1) * place->layer_pitch;
    wide rows = (wide)(copy->height - 1) * place->row_pitch;
    if (layers > SIZE_MAX || rows > SIZE_MAX || layers + rows + copy->width > SIZE_MAX) {
        return SIZE_MAX;
    }
    return (size_t)(layers + rows + copy->width);
}

static enum residence residence_of(const struct place *place)
{
    const struct allocation *allocation = memory_find(place->address);
    if (allocation == NULL) {
        return IN_PAGEABLE;
    }
    if (memory_is_on_host(allocation)) {
        return IN_PINNED;
    }
    return allocation->kind == MEMORY_MANAGED ? IN_MANAGED : IN_DEVICE;
}

static CUresult check_place(const struct copy *copy, const struct place *place)
{
    if (place->type == CU_MEMORYTYPE_ARRAY) {
        return not_supported("a copy to or from an array");
    }
    REQUIRE(place->address != 0);
    REQUIRE(copy->height == 1 || place->row_pitch >= copy->width);
    REQUIRE(copy->depth == 1 || place->layer_pitch >= place->row_pitch * copy->height);
    enum residence residence = residence_of(place);
    if (residence == IN_PAGEABLE) {
        REQUIRE(place->type != CU_MEMORYTYPE_DEVICE && !memory_is_device_address(place->address));
    } else {
        REQUIRE(place->type != CU_MEMORYTYPE_HOST || residence != IN_DEVICE);
        REQUIRE(memory_find_range(place->address, span(copy, place)) != NULL);
    }
    return CUDA_SUCCESS;
}

CUresult copy_check(const struct copy *copy)
{
    if (is_empty(copy)) {
        return CUDA_SUCCESS;
    }
    TRY(check_place(copy, &copy->to));
    return check_place(copy, &copy->from);
}

/* Looked up when the copy runs, since the memory may have been freed by then. */
static unsigned char *bytes_of(const struct copy *copy, const struct place *place, bool is_pageable)
{
    if (is_pageable) {
        return (unsigned char *)place->address;
    }
    const struct allocation *allocation = memory_find_range(place->address, span(copy, place));
    if (allocation == NULL) {
        sim_say("a copy ran after the memory at %#llx was freed", place->address);
        return NULL;
    }
    return allocation->bytes + (place->address - allocation->base);
}

static bool is_registered(const struct place *place)
{
    const struct allocation *allocation = memory_find(place->address);
    return allocation != NULL && allocation->kind == MEMORY_REGISTERED;
}

static CUresult run_copy(void *data)
{
    const struct pending_copy *pending = data;
    const struct copy *copy = &pending->copy;
    unsigned char *to = bytes_of(copy, &copy->to, pending->is_to_pageable);
    const unsigned char *from = bytes_of(copy, &copy->from, pending->is_from_pageable);
    if (to == NULL || from == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    void *(*move)(void *, const void *, size_t) =
        is_registered(&copy->to) || is_registered(&copy->from) ? host_memory_move : memmove;
    for (size_t z = 0; z < copy->depth; z++) {
        for (size_t y = 0; y < copy->height; y++) {
            move(to + z * copy->to.layer_pitch + y * copy->to.row_pitch,
                 from + z * copy->from.layer_pitch + y * copy->from.row_pitch, copy->width);
        }
    }
    return CUDA_SUCCESS;
}

static void release_copy(void *data)
{
    struct pending_copy *pending = data;
    free(pending->staging);
    free(pending);
}

/* Reads the source now, so that the caller may change it. */
static void stage(struct pending_copy *pending)
{
    struct copy *copy = &pending->copy;
    struct pending_copy first_leg = *pending;
    pending->staging = sim_allocate(copy->width * copy->height * copy->depth);
    first_leg.is_to_pageable = true;
    first_leg.copy.to = (struct place){
        .address = (CUdeviceptr)pending->staging,
        .row_pitch = copy->width,
        .layer_pitch = copy->width * copy->height,
    };
    run_copy(&first_leg);
    copy->from = first_leg.copy.to;
    pending->is_from_pageable = true;
}

static bool blocks_host(enum residence to, enum residence from, enum copy_mode mode)
{
    bool is_host_to_host = to <= IN_PINNED && from <= IN_PINNED;
    switch (mode) {
    case COPY_SYNC:
        return to != IN_DEVICE || (from != IN_DEVICE && from != IN_PAGEABLE);
    case COPY_ASYNC:
        return is_host_to_host || to == IN_PAGEABLE;
    default:
        return false;
    }
}

CUresult copy_submit(const struct copy *copy, CUstream handle, enum copy_mode mode)
{
    struct stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    TRY(copy_check(copy));
    if (is_empty(copy)) {
        return CUDA_SUCCESS;
    }
    enum residence to = residence_of(&copy->to);
    enum residence from = residence_of(&copy->from);
    bool blocks = blocks_host(to, from, mode);
    bool is_upload = from == IN_PAGEABLE && !blocks && mode != COPY_READ_IN_STREAM_ORDER;
    if (mode == COPY_SYNC && (is_upload || stream->capture != NULL)) {
        TRY(stream_wait(stream));
        /* The lock was given up. */
        TRY(stream_find(handle, &stream));
        TRY(copy_check(copy));
    }

    struct pending_copy *pending = sim_allocate(sizeof *pending);
    pending->copy = *copy;
    pending->is_to_pageable = to == IN_PAGEABLE;
    pending->is_from_pageable = from == IN_PAGEABLE;
    if (stream->capture == NULL && (is_upload || mode == COPY_READ_DURING_CALL)) {
        stage(pending);
    }
    struct sim_task task = {
        .name = "copy",
        .node_type = CU_GRAPH_NODE_TYPE_MEMCPY,
        .data = pending,
        .step = run_copy,
        .release = release_copy,
    };
    return stream_submit_task(stream, &task, blocks);
}
