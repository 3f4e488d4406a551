/*
 * Interposes C++ functions that PyTorch's libraries call across each other. They give the life
 * of each allocator block, the birth of each tensor and the operands of most kernels.
 * The real functions may throw, so nothing is held across them.
 */
#include "interpose/torch/adapter.h"

#include <errno.h>

#include "common/base/escape.h"
#include "common/signals/pages.h"
#include "interpose/call/captured_ops.h"
#include "interpose/callsite/place.h"
#include "interpose/companion/companion.h"
#include "interpose/core/emit.h"
#include "interpose/core/thread.h"
#include "interpose/operators/scalar_type.h"
#include "interpose/operators/tensor.h"
#include "interpose/torch/bridge.h"
#include "interpose/torch/current_stream.h"
#include "interpose/torch/iterator.h"
#include "interpose/torch/real.h"
#include "interpose/torch/self_check.h"
#include "interpose/torch/symbols.h"

/* Bits of a c10::DispatchKeySet. */
enum {
    CPU_BACKEND = 1,
    CUDA_BACKEND = 2
};

/* c10::Device. */
struct device {
    int8_t type;
    int8_t index;
};

/* A tensor is returned through a hidden first parameter. */
EXPORTED void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                  struct device device) __asm__(REPORT_MEMORY_USAGE);
EXPORTED void *get_host_allocator(int8_t device_type) __asm__(GET_HOST_ALLOCATOR);
EXPORTED void *iterator_data_ptr(const void *iterator, int64_t operand) __asm__(ITERATOR_DATA_PTR);
EXPORTED void *empty_generic(void *tensor, struct integers sizes, void *allocator, uint64_t keys,
                             int8_t type, uint16_t memory_format) __asm__(EMPTY_GENERIC);
EXPORTED void *empty_strided_generic(void *tensor, struct integers sizes, struct integers strides,
                                     void *allocator, uint64_t keys,
                                     int8_t type) __asm__(EMPTY_STRIDED_GENERIC);

DEFINE_REAL(report_memory_usage, REPORT_MEMORY_USAGE);
DEFINE_REAL(get_host_allocator, GET_HOST_ALLOCATOR);
DEFINE_REAL(iterator_data_ptr, ITERATOR_DATA_PTR);
DEFINE_REAL(empty_generic, EMPTY_GENERIC);
DEFINE_REAL(empty_strided_generic, EMPTY_STRIDED_GENERIC);

HOT_PATH static void add_block(uint64_t address, uint64_t size, const void *stream)
{
    struct allocation block = {
        {address, address + size}, MEMORY_BLOCK, .site = site_of_block(), .own_stream = stream};
    this_thread()->last_block = address;
    operators_note_block(&this_thread()->operators, address, size);
    /* PyTorch serves a stream that is being captured from the graph's pool, on any thread. */
    block.is_pooled = stream_may_be_captured(stream);
    emit(&(struct event){EVENT_ALLOCATION, .allocation = block});
    companion_request_start(bridge_look_up);
}

static void remove_block(uint64_t address)
{
    operators_note_block_free(&this_thread()->operators, address);
    struct release block = {RELEASE_BLOCK, address, .name = "the caching allocator"};
    block.site = engine_wants_free_sites() ? site_here() : NULL;
    emit(&(struct event){EVENT_RELEASE, .release = block});
}

static void note_usage(uint64_t address, int64_t size, int8_t device, const void *allocator)
{
    self_check_note_call(CALLED_MEMORY_REPORT);
    if (size > 0) {
        query_source_locate_allocator((uintptr_t)allocator);
        add_block(address, (uint64_t)size, torch_current_stream(allocator, device));
    } else {
        query_source_note_block_free(address);
        remove_block(address);
    }
}

HOT_PATH void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                  struct device device)
{
    if (device.type == TORCH_DEVICE_CUDA && size != 0 && guard_is_running()) {
        int job_errno = errno;
        ESCAPABLE(note_usage((uintptr_t)address, size, device.index, __builtin_return_address(0)));
        errno = job_errno;
    }
    REAL(report_memory_usage)(address, size, allocated, reserved, device);
}

void *get_host_allocator(int8_t device_type)
{
    void *allocator = REAL(get_host_allocator)(device_type);
    if (device_type == TORCH_DEVICE_CUDA && allocator != NULL && guard_is_running()) {
        ESCAPABLE(query_source_note_pinned_request(allocator));
    }
    return allocator;
}

HOT_PATH static void *first_data_ptr(const void *iterator)
{
    void *data = REAL(iterator_data_ptr)(iterator, 0);
    self_check_note_call(CALLED_DATA_PTR);
    if (guard_is_running()) {
        ESCAPABLE(iterator_take_snapshot(iterator, data, REAL(iterator_data_ptr),
                                         &this_thread()->iterator));
    }
    return data;
}

HOT_PATH void *iterator_data_ptr(const void *iterator, int64_t operand)
{
    return operand == 0 ? first_data_ptr(iterator) : REAL(iterator_data_ptr)(iterator, operand);
}

static void expect_birth(void)
{
    self_check_note_call(CALLED_EMPTY);
    if (guard_is_running()) {
        this_thread()->last_block = 0;
        this_thread()->last_pool_allocation = (struct range){0};
        companion_request_start(
            bridge_look_up); /* other allocators than the caching one report no blocks */
    }
}

/* Without strides the tensor is dense. */
static uint64_t elements_spanned(struct integers sizes, const int64_t *strides)
{
    uint64_t count = 1;
    for (size_t i = 0; i < sizes.count; i++) {
        uint64_t size = (uint64_t)sizes.items[i];
        count = strides != NULL ? count + (size - 1) * (uint64_t)strides[i] : count * size;
    }
    return count;
}

/* With the cudaMallocAsync backend, each tensor's block is a whole allocation from a pool. */
static uint64_t newborn_block(void)
{
    struct thread *thread = this_thread();
    struct range pooled = thread->last_pool_allocation;
    if (thread->last_block == 0 && pooled.start != 0) {
        int job_errno = errno;
        add_block(pooled.start, pooled.end - pooled.start, NULL);
        errno = job_errno;
    }
    return thread->last_block;
}

void block_note_tensor(uint64_t address, struct tensor tensor)
{
    emit(&(struct event){EVENT_MEMORY_USE, .memory_use = {USE_TENSOR, address, .tensor = &tensor}});
}

/* As under PYTORCH_NO_CUDA_MEMORY_CACHING, which leaves no blocks to be told of. */
SLOW_PATH static bool is_whole_allocation(const void *handle)
{
    struct operator_tensor tensor = {0};
    if (!tensor_layout_is_known() || tensor_read(handle, &tensor) != TENSOR_READ) {
        return false;
    }
    struct range range = view_range(&tensor.access.view);
    struct range buffer = engine_memory_at(range).buffer;
    return buffer.start == range.start && buffer.end == range.end;
}

/* Pinned blocks are not reported, so a host tensor is asked where it lies. */
SLOW_PATH static void note_host_birth(void *tensor)
{
    int job_errno = errno;
    int (*get_data)(void *, void **) = (int (*)(void *, void **))hook_sibling(
        &hook_empty_generic, hook_target(&hook_empty_generic), "aoti_torch_get_data_ptr");
    void *data = NULL;
    if (get_data != NULL && get_data(tensor, &data) == 0 && data != NULL) {
        emit(&(struct event){EVENT_MEMORY_USE,
                             .memory_use = {USE_HOST_TENSOR, .address = (uintptr_t)data}});
    }
    errno = job_errno;
}

/* The tensor lies in the block that was allocated while it was being made, if there was one. */
HOT_PATH static void note_birth(void *made, struct integers sizes, const int64_t *strides,
                                uint64_t keys, int8_t type)
{
    if (!guard_is_running()) {
        return;
    }
    if (!(keys & CUDA_BACKEND)) {
        if (keys & CPU_BACKEND && pages_are_watched()) {
            note_host_birth(made);
        }
        return;
    }
    const void *handle = *(const void *const *)made;
    uint64_t address = newborn_block();
    tensor_learn_layout(handle, sizes, type, address);
    if (address != 0) {
        struct tensor tensor = {.element = element_of_scalar_type((uint8_t)type)};
        tensor.bytes = elements_spanned(sizes, strides) * tensor.element.size;
        tensor.shape = shape_of_array(sizes.items, strides, sizes.count);
        block_note_tensor(address, tensor);
    } else if (elements_spanned(sizes, NULL) != 0 && !is_whole_allocation(handle)) {
        self_check_tensor_without_block();
    }
}

HOT_PATH void *empty_generic(void *tensor, struct integers sizes, void *allocator, uint64_t keys,
                             int8_t type, uint16_t memory_format)
{
    ESCAPABLE(expect_birth());
    void *made = REAL(empty_generic)(tensor, sizes, allocator, keys, type, memory_format);
    ESCAPABLE(note_birth(made, sizes, NULL, keys, type));
    return made;
}

HOT_PATH void *empty_strided_generic(void *tensor, struct integers sizes, struct integers strides,
                                     void *allocator, uint64_t keys, int8_t type)
{
    ESCAPABLE(expect_birth());
    void *made = REAL(empty_strided_generic)(tensor, sizes, strides, allocator, keys, type);
    ESCAPABLE(note_birth(made, sizes, strides.items, keys, type));
    return made;
}
