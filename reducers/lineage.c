#include "reducers/lineage.h"

#include "common/heap.h"
#include "reducers/origin.h"
#include "reducers/streams.h"
#include "reducers/taint.h"

/* Scans that never land must not make the queue grow without end. */
enum {
    WAITING_LIMIT = 1 << 16
};

/* In issue order, so a link's inputs come from links before it. */
static struct link *waiting;
static struct link **waiting_end = &waiting;
static size_t waiting_count;

struct value *value_create(const struct view *view, enum dtype dtype)
{
    struct value *value = HEAP_NEW(struct value);
    value->references = 1;
    value->view = *view;
    value->dtype = dtype;
    return value;
}

struct value *value_hold(struct value *value)
{
    if (value != NULL) {
        value->references++;
    }
    return value;
}

void value_release(struct value *value)
{
    if (value != NULL && --value->references == 0) {
        for (enum badness badness = 0; badness < BADNESS_COUNT; badness++) {
            origin_release(value->origins[badness]);
            trail_release(value->trails[badness]);
        }
        heap_free(value);
    }
}

uint64_t value_element_count(const struct value *value)
{
    return view_size(&value->view) / float_format_of(value->dtype)->size;
}

uint64_t value_address_of(const struct value *value, uint64_t index)
{
    return view_address(&value->view, index * float_format_of(value->dtype)->size);
}

bool output_is_unchanged(const struct output *output)
{
    const struct value *before = output->before;
    return before != NULL && before->has_result && output->value->has_result &&
           before->result.checksum == output->value->result.checksum;
}

void value_complete(struct value *value, const struct scan_result *result)
{
    value->is_awaiting_scan = false;
    if (result != NULL && !value->is_judged) {
        value->result = *result;
        value->has_result = true;
    } else {
        value->is_measured = false;
    }
}

struct link *link_create(enum link_kind kind, const struct op *op)
{
    struct link *link = HEAP_NEW(struct link);
    link->kind = kind;
    link->label = label_of(op);
    link->index = op->index;
    return link;
}

void link_add_input(struct link *link, struct input input)
{
    value_hold(input.value);
    link->inputs =
        heap_make_room(link->inputs, link->input_count, &link->input_capacity, sizeof(input));
    link->inputs[link->input_count++] = input;
}

void link_add_output(struct link *link, struct output output)
{
    value_hold(output.value);
    value_hold(output.before);
    link->outputs =
        heap_make_room(link->outputs, link->output_count, &link->output_capacity, sizeof(output));
    link->outputs[link->output_count++] = output;
}

bool link_only_moves(const struct link *link)
{
    return link->kind != LINK_OP || link->effect == EFFECT_COPY || link->effect == EFFECT_FILL ||
           link->effect == EFFECT_MOVE;
}

void link_free(struct link *link)
{
    for (size_t i = 0; i < link->input_count; i++) {
        value_release(link->inputs[i].value);
    }
    for (size_t i = 0; i < link->output_count; i++) {
        value_release(link->outputs[i].value);
        value_release(link->outputs[i].before);
    }
    heap_free(link->inputs);
    heap_free(link->outputs);
    heap_free(link);
}

static bool is_ready(const struct link *link)
{
    for (size_t i = 0; i < link->output_count; i++) {
        const struct output *output = &link->outputs[i];
        if (output->value->is_awaiting_scan || (output->before && !output->before->is_judged)) {
            return false;
        }
    }
    for (size_t i = 0; i < link->input_count; i++) {
        if (!link->inputs[i].value->is_judged) {
            return false;
        }
    }
    return true;
}

static void judge(struct link *link)
{
    taint_propagate(link);
    link_free(link);
}

/* Judges every link that is ready, and the oldest `forced` whether they are or not. */
static void judge_waiting(size_t forced)
{
    struct link **place = &waiting;
    for (size_t seen = 0; *place != NULL; seen++) {
        struct link *link = *place;
        if (seen < forced || is_ready(link)) {
            *place = link->next;
            waiting_count--;
            judge(link);
        } else {
            place = &link->next;
        }
    }
    waiting_end = place;
}

void lineage_submit(struct link *link)
{
    if (is_ready(link)) {
        judge(link);
        return;
    }
    *waiting_end = link;
    waiting_end = &link->next;
    if (++waiting_count >= WAITING_LIMIT) {
        judge_waiting(WAITING_LIMIT / 2);
    }
}

void lineage_advance(void)
{
    judge_waiting(0);
}

void lineage_flush(void)
{
    judge_waiting(waiting_count);
}
