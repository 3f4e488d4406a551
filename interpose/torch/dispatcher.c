/*
 * Learns from PyTorch's dispatcher which operator is running, and on which tensors.
 *
 * To observe every call would make a launch-bound step a tenth longer. But each call first asks
 * which callbacks apply, from code that is its operator's own. So the guard registers none, and
 * adds its own to the answer only where earlier calls from that place have shown a need.
 */
#include "interpose/torch/dispatcher.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/containers/table.h"
#include "common/loader/loaded.h"
#include "common/results/lost_hooks.h"
#include "interpose/core/stage.h"
#include "interpose/core/thread.h"
#include "interpose/operators/tensor.h"
#include "interpose/torch/adapter.h"
#include "interpose/torch/real.h"
#include "interpose/torch/self_check.h"
#include "interpose/torch/symbols.h"

enum {
    FUNCTION_SCOPE = 0,
    INLINE_CALLBACKS = 4,
    SITE_COUNT = 8192,
    SITE_PROBES = 8,
    /* A place is observed in full for its first calls on a GPU, and ever more rarely afterwards. */
    FIRST_LESSONS = 16,
    MOST_LESSONS = 4096,
    LESSON_GROWTH = 4,
    CALLS_WITHOUT_ARGUMENTS = 4,
    FIRST_REVIEW_GAP = 61,
    LONGEST_REVIEW_GAP = 4093,
    /* Arguments that were boxed for the callbacks' sake lie in the same stack frame as the record.
     */
    FRAME_BYTES = 4096,
    SCHEMA_TEXT_SIZE = 8192,
    OUTPUT_STREAM_WORDS = 128,
    OPEN_FOR_OUTPUT = 16,
};

/* std::optional<at::StepCallbacks>. */
struct callbacks {
    struct callback *items;
    uint32_t count;
    uint32_t capacity;
    struct callback {
        void *(*start)(void **context, const void *record);
        void (*end)(const void *record, void *context);
    } inline_items[INLINE_CALLBACKS];
    uint64_t thread_id;
    uint8_t scope;
    uint8_t needs_inputs;
    uint8_t needs_outputs;
    uint8_t needs_ids;
    _Alignas(uint64_t) uint8_t is_present;
};

enum need {
    NEEDS_NOTHING,    /* it issues no work itself, as a view or a composite of other operators */
    NEEDS_ANNOUNCING, /* all that it does is one op, which needs no tensors to explain it */
    NEEDS_NAME,       /* the iterator or a library's call tells what its work touches */
    NEEDS_TENSORS,
};

/* Threads may lose each other's counts, which does no harm. */
struct dispatch_site {
    _Alignas(CACHE_LINE) atomic_uintptr_t address;
    _Atomic(const struct schema *) schema;
    _Atomic(const void *) source; /* the c10::FunctionSchema of that */
    atomic_uint calls_to_review;
    atomic_uint review_gap;
    atomic_uint lessons;
    atomic_uchar need;
    atomic_uchar explained_by;
    atomic_bool is_shared; /* by many operators, as the one for calls from Python is */
};

EXPORTED struct callbacks *step_callbacks(struct callbacks *answer,
                                          uint8_t scope) __asm__(STEP_CALLBACKS_UNLESS_EMPTY);
EXPORTED void run_record_function(void *record, const void *schema, uint16_t key, uint64_t keys,
                                  const struct boxed_value *values,
                                  size_t count) __asm__(RUN_RECORD_FUNCTION);
DEFINE_REAL(step_callbacks, STEP_CALLBACKS_UNLESS_EMPTY);
DEFINE_REAL(run_record_function, RUN_RECORD_FUNCTION);

READ_MOSTLY static struct dispatch_site *_Atomic sites;
static struct dispatch_site overflow_site = {.need = NEEDS_TENSORS, .is_shared = true};
READ_MOSTLY static atomic_uint lessons_wanted = FIRST_LESSONS;
READ_MOSTLY static atomic_bool has_seen_arguments;
READ_MOSTLY static atomic_bool is_checked;
static atomic_uint calls_unseen;
static HANDLER_LOCAL struct dispatch_site *asking_site;

static struct {
    const char *(*name_of_record)(const void *record);
    void (*print_schema)(void *stream, const void *schema);
    void (*open_stream)(void *stream, char *bytes, int size, int mode);
    void (*close_stream)(void *stream);
} functions;

static pthread_mutex_t schemas_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table schemas;

/* The same function without the optional shows the layout, though there are no callbacks. */
static bool has_expected_layout(void *(*ask)(void *, uint8_t), __typeof__(step_callbacks) *real)
{
    const uint8_t untouched = UINT8_MAX;
    struct callbacks answers[2];
    memset(answers, untouched, sizeof(answers));
    ask(answers, FUNCTION_SCOPE);
    bool is_expected = answers->items == answers->inline_items &&
                       answers->capacity == INLINE_CALLBACKS && answers->scope == FUNCTION_SCOPE &&
                       answers->needs_inputs <= 1 && answers->is_present == untouched;
    real(answers, FUNCTION_SCOPE);
    return is_expected && answers->is_present <= 1;
}

static bool check_pytorch(__typeof__(step_callbacks) *real)
{
    sites = cache_aligned(heap_allocate_hot((SITE_COUNT + 1) * sizeof(*sites)));
    void *(*ask)(void *, uint8_t) = loaded_symbol_beside((void *)real, STEP_CALLBACKS, NULL);
    functions.name_of_record = loaded_symbol_beside((void *)real, NAME_OF_RECORD, NULL);
    functions.print_schema = loaded_symbol_beside((void *)real, PRINT_SCHEMA, NULL);
    functions.open_stream = loaded_symbol("_ZNSt10ostrstreamC1EPciSt13_Ios_Openmode");
    functions.close_stream = loaded_symbol("_ZNSt10ostrstreamD1Ev");
    if (ask == NULL || functions.name_of_record == NULL || functions.print_schema == NULL ||
        functions.open_stream == NULL || functions.close_stream == NULL) {
        torch_hook_lose(HOOK_DISPATCHER, "a function is missing");
    } else if (!has_expected_layout(ask, real)) {
        torch_hook_lose(HOOK_DISPATCHER, "callbacks are not laid out as expected");
    }
    return true;
}

SLOW_PATH static bool start_to_observe(__typeof__(step_callbacks) *real)
{
    int job_errno = errno;
    ESCAPABLE(is_checked = check_pytorch(real));
    errno = job_errno;
    return is_checked;
}

static bool can_observe(__typeof__(step_callbacks) *real)
{
    return guard_is_running() && tensor_layout_is_known() &&
           (is_checked || start_to_observe(real)) && !torch_hook_is_lost(HOOK_DISPATCHER);
}

static struct dispatch_site *site_at(uintptr_t address)
{
    size_t home = hash_slot(address, SITE_COUNT);
    for (size_t i = 0; i < SITE_PROBES; i++) {
        struct dispatch_site *site = &sites[(home + i) % SITE_COUNT];
        uintptr_t owner = site->address;
        if (owner == address ||
            (owner == 0 && atomic_compare_exchange_strong(&site->address, &owner, address))) {
            return site;
        }
    }
    return &overflow_site;
}

static enum need need_of_next_call(struct dispatch_site *site)
{
    unsigned left = atomic_load_explicit(&site->calls_to_review, memory_order_relaxed);
    if (left == 0) {
        site->review_gap =
            (unsigned)min_u64(2 * site->review_gap + FIRST_REVIEW_GAP, LONGEST_REVIEW_GAP);
        site->calls_to_review = site->review_gap - 1;
        return NEEDS_TENSORS;
    }
    atomic_store_explicit(&site->calls_to_review, left - 1, memory_order_relaxed);
    return site->lessons < lessons_wanted ? NEEDS_TENSORS : site->need;
}

/* An operator that was not observed has launched something unforeseen, and any of them may be the
 * one. */
void dispatcher_note_stray_launch(struct kernel *kernel)
{
    if (!kernel->has_strayed && kernel_is_pytorchs(kernel)) {
        lessons_wanted = (unsigned)min_u64((uint64_t)lessons_wanted * LESSON_GROWTH, MOST_LESSONS);
        kernel->has_strayed = true;
    }
}

static void enter_operator(const void *record)
{
    struct operator_frame *frame = operators_push(&this_thread()->operators, record);
    const struct schema *schema = asking_site->is_shared ? NULL : asking_site->schema;
    frame->site = asking_site;
    frame->call.kind = schema != NULL ? &schema->kind : NULL;
}

HOT_PATH static void *on_start(void **context, const void *record)
{
    ESCAPABLE(enter_operator(record));
    *context = NULL;
    return context;
}

static void learn_from(const struct operator_frame *frame, bool is_on_gpu)
{
    struct dispatch_site *site = frame->site;
    bool is_plain =
        frame->own_ops == 1 && frame->explained_by != UNEXPLAINED && !frame->has_inner_ops;
    enum need need = frame->own_ops > 0 ? NEEDS_NAME : NEEDS_NOTHING;
    need = is_plain ? NEEDS_ANNOUNCING : need;
    need = frame->call.has_needed_tensors ? NEEDS_TENSORS : need;
    if (is_plain && site->need == NEEDS_ANNOUNCING && site->explained_by != frame->explained_by) {
        need = NEEDS_NAME;
    }
    if (need > site->need) {
        site->explained_by = frame->explained_by;
        site->need = need;
    }
    if (is_on_gpu && site->lessons < lessons_wanted) {
        site->lessons++;
    }
}

/* An empty tensor that is resized gets its block with no birth. */
static void note_grown_arguments(const struct operator_call *call)
{
    for (size_t i = 0; i < call->argument_count && call->newborn_count > 0; i++) {
        const struct operator_tensor *argument = &call->arguments[i];
        for (size_t j = 0; j < call->newborn_count && argument->handle != NULL; j++) {
            if (argument->data != 0 && argument->data == call->newborns[j].data) {
                block_note_tensor(argument->data,
                                  (struct tensor){{argument->access.dtype, argument->element_size},
                                                  (uint64_t)view_extent(&argument->access.view,
                                                                        argument->access.view.rank),
                                                  tensor_shape(argument->handle)});
            }
        }
    }
}

static void leave_operator(struct operator_stack *stack)
{
    const struct operator_call *call = operators_ended_call(stack);
    /* Only a call that has no arguments at all goes by another function. */
    if (call == NULL && !has_seen_arguments && ++calls_unseen == CALLS_WITHOUT_ARGUMENTS) {
        torch_hook_lose(HOOK_DISPATCHER, "its calls do not reach the guard");
    }
    if (call != NULL && guard_is_running()) {
        note_grown_arguments(call);
        learn_from(operators_top(stack), call->argument_count + call->newborn_count > 0);
    }
    operators_pop(stack);
}

static struct operator_frame *frame_of(const void *record)
{
    struct operator_frame *frame =
        current_thread != NULL ? operators_top(&current_thread->operators) : NULL;
    return frame != NULL && frame->record == record ? frame : NULL;
}

/* It is called when an operator throws, too. */
HOT_PATH static void on_end(const void *record, void *context)
{
    (void)context;
    if (frame_of(record) != NULL) {
        ESCAPABLE(leave_operator(&current_thread->operators));
    }
}

/* Ours goes first, since another callback may call an operator. */
static void add_callback(struct callbacks *answer, enum need need)
{
    if (!answer->is_present) {
        *answer = (struct callbacks){
            .items = answer->inline_items, .capacity = INLINE_CALLBACKS, .is_present = true};
    }
    if (answer->count < answer->capacity) {
        memmove(answer->items + 1, answer->items, answer->count++ * sizeof(*answer->items));
        answer->items[0] = (struct callback){on_start, on_end};
        answer->needs_inputs |= need == NEEDS_TENSORS;
    }
}

static void announce(const struct dispatch_site *site)
{
    struct operator_stack *stack = &current_thread->operators;
    stack->announced_before = stack->announced;
    stack->announced = &site->schema->kind;
    stack->announced_depth = stack->depth;
    stack->announced_form = site->explained_by;
}

HOT_PATH static void observe(struct callbacks *answer, uintptr_t address)
{
    self_check_note_call(CALLED_STEP_CALLBACKS);
    if (can_observe(REAL(step_callbacks))) {
        asking_site = site_at(address);
        enum need need = need_of_next_call(asking_site);
        if (need > NEEDS_ANNOUNCING) {
            add_callback(answer, need);
        } else if (need == NEEDS_ANNOUNCING && current_thread != NULL) {
            announce(asking_site);
        }
    }
}

/* Four calls in five come from a place that has long been known to need none. False otherwise. */
static bool pass_without_callback(uintptr_t address)
{
    struct dispatch_site *all = sites;
    struct dispatch_site *site = all != NULL ? &all[hash_slot(address, SITE_COUNT)] : NULL;
    if (site == NULL || site->address != address) {
        return false;
    }
    unsigned left = site->calls_to_review;
    enum need need = site->need;
    if (left == 0 || need > NEEDS_ANNOUNCING || site->lessons < lessons_wanted) {
        return false;
    }
    atomic_store_explicit(&site->calls_to_review, left - 1, memory_order_relaxed);
    if (need == NEEDS_ANNOUNCING && current_thread != NULL) {
        announce(site);
    }
    return true;
}

HOT_PATH struct callbacks *step_callbacks(struct callbacks *answer, uint8_t scope)
{
    uintptr_t address = (uintptr_t)__builtin_return_address(0);
    if (scope != FUNCTION_SCOPE || pass_without_callback(address)) {
        return REAL(step_callbacks)(answer, scope);
    }
    REAL(step_callbacks)(answer, scope);
    observe(answer, address);
    return answer;
}

SLOW_PATH static const struct schema *read_schema(const void *source)
{
    char *text = heap_allocate(SCHEMA_TEXT_SIZE);
    uint64_t stream[OUTPUT_STREAM_WORDS];
    functions.open_stream(stream, text, SCHEMA_TEXT_SIZE - 1, OPEN_FOR_OUTPUT);
    functions.print_schema(stream, source);
    functions.close_stream(stream);
    const struct schema *schema = schema_parse(text);
    heap_free(text);
    return schema;
}

/* A library of operators may be unloaded, and another's schemas get its addresses. */
static const struct schema *schema_of(const void *record, const void *source)
{
    uint64_t key = hash_string((uintptr_t)source, functions.name_of_record(record));
    pthread_mutex_lock(&schemas_lock);
    const struct schema *schema = table_get(&schemas, key);
    if (schema == NULL) {
        schema = read_schema(source);
        table_put(&schemas, key, (void *)schema);
    }
    pthread_mutex_unlock(&schemas_lock);
    return schema;
}

static void take_arguments(struct operator_frame *frame, const void *source,
                           const struct boxed_value *values, size_t count)
{
    struct dispatch_site *site = frame->site;
    const struct schema *schema = site->schema;
    if (site->is_shared || schema == NULL || site->source != source) {
        bool came_boxed = labs((intptr_t)values - (intptr_t)frame->record) > FRAME_BYTES;
        site->is_shared = site->is_shared || came_boxed || schema != NULL;
        schema = schema_of(frame->record, source);
        has_seen_arguments = true;
        site->source = source;
        site->schema = schema;
        if (site->is_shared || schema->always_needs_tensors) {
            site->need = NEEDS_TENSORS;
        }
    }
    frame->call.kind = &schema->kind;
    frame->call.is_lesson = site->need < NEEDS_TENSORS;
    /* A boxed call passes its whole stack, which ends with the arguments. */
    if (count >= schema->argument_count) {
        operators_take_arguments(&current_thread->operators, schema,
                                 values + count - schema->argument_count);
    }
}

HOT_PATH void run_record_function(void *record, const void *schema, uint16_t key, uint64_t keys,
                                  const struct boxed_value *values, size_t count)
{
    REAL(run_record_function)(record, schema, key, keys, values, count);
    struct operator_frame *frame = frame_of(record);
    if (frame != NULL) {
        int job_errno = errno;
        ESCAPABLE(take_arguments(frame, schema, values, count));
        errno = job_errno;
    }
}
