#include "interpose/torch/bridge.h"

#include <string.h>

#include "common/base/message.h"
#include "common/model/micro_batches.h"
#include "common/system/open_files.h"
#include "interpose/by_hand/by_hand.h"
#include "interpose/call/marks.h"
#include "interpose/callsite/losses.h"
#include "interpose/callsite/modules.h"
#include "interpose/companion/python_api.h"
#include "interpose/core/emit.h"
#include "interpose/core/thread.h"
#include "interpose/core/wrap.h"
#include "interpose/operators/tensor.h"
#include "interpose/torch/autograd.h"
#include "interpose/torch/placeholders.h"
#include "report/on_error.h"
#include "report/process.h"

#define SCALER_NAME "the loss scaler"
#define NORM_NAME "the gradient norm"

static void tell(struct training training)
{
    if (guard_is_running()) {
        emit(&(struct event){EVENT_TRAINING, .training = training});
    }
}

static void tell_use(enum use use, uint64_t address, uint64_t size)
{
    if (guard_is_running()) {
        emit(&(struct event){EVENT_MEMORY_USE, .memory_use = {use, address, .size = size}});
    }
}

/* As the companion packs it. */
struct marked_tensor {
    uint64_t address;
    uint64_t size;
    uint64_t dtype;
};

/* All go into one op, so that they share its stack walk and its scan launches. */
static void mark(int sink, const struct marked_tensor *tensors, size_t count, void *stream)
{
    if (!guard_is_running()) {
        return;
    }
    const char *of_optimizer =
        sink == SINK_KEPT_WEIGHTS ? "the end of training" : "the optimizer's step";
    const char *name = sink == SINK_LOSS ? LOSS_READER : of_optimizer;
    struct call call;
    struct op *op = mark_begin(&call, sink, name, stream);
    if (op != NULL) {
        for (size_t i = 0; i < count; i++) {
            op_add(op, (struct access){.view = view_of_bytes(tensors[i].address, tensors[i].size),
                                       .dtype = (enum dtype)tensors[i].dtype,
                                       .direction = READS,
                                       .certainty = CERTAINTY_EXACT,
                                       .group = sink == SINK_LOSS ? this_thread()->root : 0});
        }
        mark_end(&call);
    }
}

static void mark_weight(uint64_t address, uint64_t size, const char *name, uint64_t rows)
{
    tell_use(USE_WEIGHT, address, size);
    tell((struct training){TRAINING_NAMES_PARAMETER,
                           .parameter = {{address, address + size}, name, rows}});
}

static void note_layout(int layout)
{
    tell((struct training){TRAINING_SHOWS_LAYOUT, .layout = (enum batch_layout)layout});
}

static void note_batch_size(uint64_t size)
{
    tell((struct training){TRAINING_SHOWS_BATCH_SIZE, .batch_size = size});
}

static void mark_module_buffer(uint64_t address, uint64_t size)
{
    tell_use(USE_MODULE_BUFFER, address, size);
}

/* The addresses are of single fp32 numbers: the scale, then the flags that say to skip. The
 * scaler's number becomes their group. */
static void mark_scaler(uint32_t scaler, const uint64_t *addresses, size_t count, void *stream)
{
    struct call call;
    struct op *op = mark_begin(&call, SINK_LOSS_SCALER, SCALER_NAME, stream);
    if (op != NULL) {
        for (size_t i = 0; i < count; i++) {
            op_add(op, (struct access){.view = view_of_bytes(addresses[i], sizeof(float)),
                                       .dtype = DTYPE_F32,
                                       .direction = READS,
                                       .certainty = CERTAINTY_EXACT,
                                       .group = scaler});
        }
        mark_end(&call);
    }
}

/* For a scaler that has waited for the GPU itself, so that the step's scans have landed. */
static void note_scaler(uint64_t scaler, double scale, bool is_skipped, bool is_last, void *stream)
{
    struct call call;
    struct op *op = mark_begin(&call, SINK_NONE, SCALER_NAME, stream);
    if (op != NULL) {
        tell((struct training){TRAINING_SCALES_LOSS,
                               .scaler = {{scaler, scale, is_skipped, is_last}, op}});
        mark_end(&call);
    }
}

static void mark_gradient_norm(uint64_t address, int dtype, void *stream)
{
    struct view view = view_of_bytes(address, float_format_of(dtype)->size);
    mark_buffer(SINK_GRADIENT_NORM, NORM_NAME, view, dtype, stream);
}

/* For one that is on the host. */
static void note_gradient_norm(double norm)
{
    if (guard_is_running()) {
        struct op_label label = {.name = NORM_NAME, .site = site_here(), .step = current_step()};
        tell((struct training){TRAINING_SHOWS_GRADIENT_NORM, .norm = {norm, &label}});
    }
}

static void begin_backward(bool is_training)
{
    if (guard_is_running()) {
        this_thread()->root = is_training ? losses_next_root() : ROOT_OF_DERIVATIVE;
        autograd_note_backward();
    }
}

static void end_step(bool is_held)
{
    if (guard_is_running()) {
        micro_batches_begin_again();
        steps_hold(is_held);
        tell((struct training){TRAINING_ENDS_STEP, .thread = this_thread()->serial});
    }
}

/* These two take a lock, which a forked child may have inherited held. */
static void name_module(const void *object, const char *path, const char *class_name, bool is_aside)
{
    if (guard_is_running()) {
        modules_name(object, path, class_name, is_aside);
    }
}

static void forget_module(const void *object)
{
    if (guard_is_running()) {
        modules_forget(object);
    }
}

static void mark_pool(uint64_t address, uint64_t size)
{
    tell_use(USE_POOLED, address, size);
}

static int weight_state(uint64_t address, uint64_t size, uint64_t gradient, uint64_t since)
{
    enum weight_state state = WEIGHT_NOT_REPLAYED;
    if (guard_is_running()) {
        ESCAPABLE(
            state = engine_weight_state((struct range){address, address + size}, gradient, since));
    }
    return state;
}

static void report_weights(uint64_t first, size_t count, const char *names)
{
    if (guard_is_running()) {
        tell((struct training){TRAINING_LACKS_GRADIENTS,
                               .weights = {first, count, names, site_here()}});
    }
}

static void name_gradient(uint64_t address, const char *parameter)
{
    tell((struct training){TRAINING_NAMES_GRADIENT, .gradient = {address, parameter}});
}

static void settle_step(bool has_failed)
{
    if (guard_is_running()) {
        ESCAPABLE(engine_settle_step(has_failed); process_write_findings());
    }
}

static enum gradient_state gradients_since(uint64_t index)
{
    enum gradient_state state = GRADIENTS_UNSUSPECTED;
    if (guard_is_running()) {
        ESCAPABLE(state = engine_gradients_since(index); process_write_findings());
    }
    return state;
}

static void take_results(void)
{
    if (guard_is_running()) {
        ESCAPABLE(engine_take_results());
    }
}

static void abort_job(void)
{
    if (guard_is_running()) {
        ESCAPABLE(process_abort());
    }
}

static void say(const char *text)
{
    message("%s", text);
}

static void place_weight(uint64_t address, const void *block)
{
    if (guard_is_running()) {
        tell((struct training){TRAINING_PLACES_WEIGHT, .placed = {address, module_named(block)}});
    }
}

/* The companion calls these in place of the functions whose work may have to be cut short. */
// clang-format off
#define ESCAPABLE_FORM(name, ...) \
    static void escapable_##name(PARAMETERS(__VA_ARGS__)) \
    { \
        ESCAPABLE(name(ARGUMENTS(__VA_ARGS__))); \
    }

ESCAPABLE_FORM(mark, (int, sink), (const struct marked_tensor *, tensors), (size_t, count),
               (void *, stream))
ESCAPABLE_FORM(mark_weight, (uint64_t, address), (uint64_t, size), (const char *, name),
               (uint64_t, rows))
ESCAPABLE_FORM(note_layout, (int, layout))
ESCAPABLE_FORM(note_batch_size, (uint64_t, size))
ESCAPABLE_FORM(mark_module_buffer, (uint64_t, address), (uint64_t, size))
ESCAPABLE_FORM(mark_scaler, (uint32_t, scaler), (const uint64_t *, addresses), (size_t, count), (void *, stream))
ESCAPABLE_FORM(note_scaler, (uint64_t, scaler), (double, scale), (bool, is_skipped),
               (bool, is_last), (void *, stream))
ESCAPABLE_FORM(mark_gradient_norm, (uint64_t, address), (int, dtype), (void *, stream))
ESCAPABLE_FORM(note_gradient_norm, (double, norm))
ESCAPABLE_FORM(begin_backward, (bool, is_training))
ESCAPABLE_FORM(end_step, (bool, is_held))
ESCAPABLE_FORM(name_module, (const void *, object), (const char *, path),
               (const char *, class_name), (bool, is_aside))
ESCAPABLE_FORM(forget_module, (const void *, object))
ESCAPABLE_FORM(place_weight, (uint64_t, address), (const void *, block))
ESCAPABLE_FORM(mark_pool, (uint64_t, address), (uint64_t, size))
ESCAPABLE_FORM(report_weights, (uint64_t, first), (size_t, count), (const char *, names))
ESCAPABLE_FORM(name_gradient, (uint64_t, address), (const char *, parameter))
// clang-format on

#define ENTRY(name) {#name, (uintptr_t)(name)}
#define ESCAPABLE_ENTRY(name) {#name, (uintptr_t)escapable_##name}

uint64_t bridge_look_up(const char *name)
{
    const struct {
        const char *name;
        uint64_t value;
    } entries[] = {
        ESCAPABLE_ENTRY(mark),
        ENTRY(engine_wants_optimizer_state),
        ESCAPABLE_ENTRY(mark_weight),
        ESCAPABLE_ENTRY(mark_module_buffer),
        ESCAPABLE_ENTRY(mark_scaler),
        ESCAPABLE_ENTRY(note_scaler),
        ESCAPABLE_ENTRY(mark_gradient_norm),
        ESCAPABLE_ENTRY(note_gradient_norm),
        ESCAPABLE_ENTRY(begin_backward),
        ESCAPABLE_ENTRY(end_step),
        ENTRY(step_begin_as),
        ENTRY(step_renumber),
        ENTRY(step_shift),
        ENTRY(step_repeat),
        ENTRY(micro_batches_note_backward),
        ESCAPABLE_ENTRY(note_layout),
        ESCAPABLE_ENTRY(note_batch_size),
        ENTRY(LAYOUT_EITHER),
        ENTRY(LAYOUT_SEQUENCE_FIRST_FLOATS),
        ESCAPABLE_ENTRY(name_module),
        ESCAPABLE_ENTRY(forget_module),
        ENTRY(modules_watch_code),
        ENTRY(autograd_has_run),
        ENTRY(losses_note_loss),
        ENTRY(loss_was_freed_between),
        ENTRY(placeholder_is_at),
        ENTRY(placeholders_are_ruled_out),
        ENTRY(tensor_layout_is_known),
        ENTRY(losses_note_optimizer_step),
        ENTRY(python_call_in_turn),
        ENTRY(process_note_interrupt),
        ENTRY(SINK_LOSS),
        ENTRY(SINK_WEIGHTS),
        ENTRY(SINK_KEPT_WEIGHTS),
        ENTRY(engine_is_watching),
        ENTRY(engine_has_open_capture),
        ENTRY(take_results),
        ENTRY(SINK_OPTIMIZER_STATE),
        ENTRY(PHASE_FORWARD),
        ENTRY(PHASE_OPTIMIZER),
        ENTRY(DTYPE_F64),
        ENTRY(DTYPE_F32),
        ENTRY(DTYPE_F16),
        ENTRY(DTYPE_BF16),
        ESCAPABLE_ENTRY(place_weight),
        ESCAPABLE_ENTRY(mark_pool),
        ENTRY(weight_state),
        ESCAPABLE_ENTRY(report_weights),
        ESCAPABLE_ENTRY(name_gradient),
        ENTRY(engine_first_replay),
        ENTRY(next_op_index),
        ENTRY(settle_step),
        ENTRY(gradients_since),
        ENTRY(GRADIENTS_SILENCED),
        ENTRY(GRADIENTS_BAD),
        ENTRY(abort_is_due),
        ENTRY(abort_job),
        ENTRY(say),
        ENTRY(by_hand_serve),
        ENTRY(job_has_emptied_file),
        ENTRY(on_error_note_companion),
        ENTRY(on_error_leave_to_steps),
        ENTRY(option_from_environment),
        ENTRY(OPTION_ON_ERROR),
        ENTRY(OPTION_CAPTURE),
        ENTRY(OPTION_SUPPRESS),
        ENTRY(LIBGUARD_FINDINGS),
        ENTRY(LIBGUARD_METRICS),
        ENTRY(LIBGUARD_IGNORE_BEGIN),
        ENTRY(LIBGUARD_IGNORE_END),
        ENTRY(SINK_GRADIENTS),
        ENTRY(WEIGHT_TRAINED),
        ENTRY(WEIGHT_WITHOUT_GRADIENT),
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(entries[i].name, name) == 0) {
            return entries[i].value;
        }
    }
    return 0;
}
