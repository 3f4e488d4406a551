#include "interpose/by_hand/checks.h"

#include <stdatomic.h>

#include "common/base/escape.h"
#include "common/base/message.h"
#include "common/guard.h"
#include "common/loader/driver.h"
#include "common/results/coverage.h"
#include "interpose/call/handles.h"
#include "interpose/call/marks.h"
#include "interpose/callsite/names.h"
#include "interpose/core/stage.h"

enum {
    MAX_COMPLAINTS = 8,
    MAX_PIECES = 256,
    ADDRESS_BITS = 57
};

static const char *const NO_LABEL = "unlabelled";
static const char *const NOT_ON_DEVICE = "it does not lie within one allocation of device memory";

static const enum dtype DTYPES[] = {
    [GUARD_FLOAT64] = DTYPE_F64,         [GUARD_FLOAT32] = DTYPE_F32,
    [GUARD_FLOAT16] = DTYPE_F16,         [GUARD_BFLOAT16] = DTYPE_BF16,
    [GUARD_FLOAT8_E4M3] = DTYPE_F8_E4M3, [GUARD_FLOAT8_E5M2] = DTYPE_F8_E5M2,
};

struct check {
    const char *label;
    void *stream;
    enum dtype dtype;
    uint64_t element_size;
    size_t rank;
    struct axis axes[SHAPE_MAX_RANK];
};

/* Bounded, so that labels with a step number in them cannot use up the guard's messages. */
static bool is_new_complaint(uint64_t digest)
{
    static _Atomic uint64_t made[MAX_COMPLAINTS];
    for (size_t i = 0; i < MAX_COMPLAINTS; i++) {
        uint64_t known = 0;
        if (atomic_compare_exchange_strong(&made[i], &known, digest)) {
            return true;
        }
        if (known == digest) {
            return false;
        }
    }
    return false;
}

void check_skip(const char *label, const char *reason)
{
    struct text shown = TEXT_OF_SIZE(NAME_SIZE);
    text_add_printable(&shown, label != NULL ? label : "");
    coverage_add(MISSED_SCANS, 1);
    if (!is_new_complaint(hash_string(hash_string(1, shown.bytes), reason))) {
        return;
    }
    if (label != NULL) {
        message("the check '%s' is skipped: %s", shown.bytes, reason);
    } else {
        message("a call to libguard is skipped: %s", reason);
    }
}

static bool is_empty(const struct libguard_array *array)
{
    for (int32_t i = 0; i < array->rank; i++) {
        if (array->sizes[i] == 0) {
            return true;
        }
    }
    return false;
}

/* Returns what is wrong with the array, or NULL. */
static const char *read_array(const struct libguard_array *array, struct check *check)
{
    if (array->type < GUARD_FLOAT64 || (size_t)array->type >= COUNT_OF(DTYPES)) {
        return "its type is not one of enum guard_type";
    }
    if (array->rank < 0 || array->rank > SHAPE_MAX_RANK) {
        return "it has too many dimensions";
    }
    check->stream = array->stream;
    check->dtype = DTYPES[array->type];
    check->element_size = float_format_of(check->dtype)->size;
    check->rank = (size_t)array->rank;
    if ((uintptr_t)array->data % check->element_size != 0) {
        return "its address is not a multiple of the element's size";
    }
    /* No axis may span more than the address space, so that sums over them cannot wrap. */
    const uint64_t most_elements = (1ULL << ADDRESS_BITS) / check->element_size;
    for (size_t i = 0; i < check->rank; i++) {
        uint64_t count = (uint64_t)array->sizes[i];
        uint64_t stride = count > 1 ? (uint64_t)array->strides[i] : 0;
        if (stride != 0 && count > most_elements / stride) {
            return NOT_ON_DEVICE;
        }
        check->axes[i] = (struct axis){count, (int64_t)(stride * check->element_size)};
    }
    return NULL;
}

static size_t shortest_axis(const struct check *check)
{
    size_t shortest = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < check->rank; i++) {
        const struct axis *axis = &check->axes[i];
        if (axis->count > 1 && axis->stride != 0 && axis->count < least) {
            shortest = i;
            least = axis->count;
        }
    }
    return shortest;
}

/* An array with more strided axes than a view has is checked slice by slice. */
static bool mark_in_pieces(struct check check, uint64_t base, uint64_t most_pieces)
{
    struct view view;
    if (view_of_array(&view, base, check.element_size, check.axes, check.rank)) {
        mark_buffer(SINK_CHECK, check.label, view, check.dtype, check.stream);
        return true;
    }
    struct axis *axis = &check.axes[shortest_axis(&check)];
    uint64_t count = axis->count;
    axis->count = 1;
    bool is_marked = count <= most_pieces;
    for (uint64_t i = 0; i < count && is_marked; i++) {
        is_marked = mark_in_pieces(check, base + i * (uint64_t)axis->stride, most_pieces / count);
    }
    return is_marked;
}

static const char *mark_in_context(const struct check *check, uint64_t base,
                                   const struct context *context)
{
    bool is_captured = false;
    const struct stream *stream = stream_for_handle(check->stream, false, &is_captured);
    if (!is_captured &&
        (stream == NULL || context_root(stream->context) != context_root(context))) {
        return "its stream is not one of the GPU that holds it";
    }
    return mark_in_pieces(*check, base, MAX_PIECES) ? NULL : "it has too many strided dimensions";
}

static const char *mark(const char *label, const struct libguard_array *array)
{
    struct check check;
    const char *problem = read_array(array, &check);
    if (problem != NULL) {
        return problem;
    }
    struct view whole;
    uint64_t base = (uintptr_t)array->data;
    view_of_array(&whole, base, check.element_size, check.axes, check.rank);
    const struct context *context =
        guard_is_running() ? engine_memory_at(view_range(&whole)).scannable_in : NULL;
    if (context == NULL) {
        return NOT_ON_DEVICE;
    }
    check.label = name_intern(label != NULL ? label : NO_LABEL);

    /* A default stream means that of the buffer's GPU, which need not be the thread's. */
    bool entered = driver_enter(context->handle);
    ESCAPABLE(problem = mark_in_context(&check, base, context));
    driver_leave(entered);
    return problem;
}

void check_array(const char *label, const struct libguard_array *array)
{
    const char *problem = is_empty(array) ? NULL : mark(label, array);
    if (problem != NULL) {
        check_skip(label, problem);
    }
}
