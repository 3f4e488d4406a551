#include "interpose/torch/autograd.h"

#include <errno.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "common/base/lock.h"
#include "common/containers/table.h"
#include "common/loader/demangle.h"
#include "common/model/progress.h"
#include "interpose/callsite/modules.h"
#include "interpose/callsite/place.h"
#include "interpose/callsite/python_frames.h"
#include "interpose/callsite/regions.h"
#include "interpose/core/thread.h"
#include "interpose/torch/real.h"
#include "interpose/torch/self_check.h"
#include "interpose/torch/symbols.h"

enum {
    KEPT_NODES = 1 << 17,
    PREFETCH_DISTANCE = 2, /* the births are far larger than the caches */
    WORDS_TO_THREAD_ID = 3,
};

/* A node's sequence number follows a base class of two words in newer releases, three in older. */
static const size_t SEQUENCE_WORDS[] = {2, 3};

/* The nodes that add up a leaf's gradient all have this number. */
static const uint64_t ACCUMULATING = UINT64_MAX;

/* Each thread counts its own sequence numbers. */
struct birth {
    uint64_t thread_id;
    uint64_t sequence;
    struct forward_op forward;
};

EXPORTED uint64_t next_sequence_number(void) __asm__(NEXT_SEQUENCE_NUMBER);
EXPORTED void evaluate_function(void *engine, void *task, const void *node, void *inputs,
                                const void *queue) __asm__(EVALUATE_FUNCTION);
DEFINE_REAL(next_sequence_number, NEXT_SEQUENCE_NUMBER);
DEFINE_REAL(evaluate_function, EVALUATE_FUNCTION);

READ_MOSTLY static _Atomic(int (*)(void)) current_graph_task_id;
READ_MOSTLY static _Atomic(uint64_t (*)(void)) current_thread_id;

/* Covers everything below. */
static struct lock lock;
static struct birth births[KEPT_NODES]; /* pages that are never touched cost nothing */
static struct table names;
static struct region region_of_backward;

static struct birth *birth_slot(uint64_t thread_id, uint64_t sequence)
{
    return &births[(hash_mix(0, thread_id) + sequence) % KEPT_NODES];
}

static void note_birth(uint64_t sequence, any_function real)
{
    if (current_thread_id == NULL) {
        current_thread_id =
            (uint64_t(*)(void))hook_sibling(&hook_next_sequence_number, real, CURRENT_THREAD_ID);
    }
    if (current_thread_id == NULL) {
        return;
    }
    struct place place = place_of_node();
    struct birth birth = {
        current_thread_id(),
        sequence,
        {place.site, place.scope.module, place.scope.region, (uint32_t)next_op_index()}};
    modules_note_gradients(place.scope.module);
    this_thread()->autograd.last_forward_site = place.site;
    lock_take_within(&lock, LOCK_FOR_EVER);
    *birth_slot(birth.thread_id, sequence) = birth;
    lock_release(&lock);
    __builtin_prefetch(birth_slot(birth.thread_id, sequence + PREFETCH_DISTANCE), 1);
}

HOT_PATH uint64_t next_sequence_number(void)
{
    uint64_t (*real)(void) = REAL(next_sequence_number);
    uint64_t sequence = real();
    self_check_note_call(CALLED_SEQUENCE_NUMBER);
    if (guard_is_running()) {
        int job_errno = errno;
        ESCAPABLE(note_birth(sequence, (any_function)real));
        errno = job_errno;
    }
    return sequence;
}

/* From the C++ type information, which lies just before the table of virtual functions. */
SLOW_PATH static const char *learn_name(const char *const *const *virtual_table)
{
    const char *const *type = virtual_table[-1];
    if (type == NULL) {
        return "a node";
    }
    const char *mangled = type[1] + (type[1][0] == '*'); /* the mark of a local type */
    char *whole = demangle_type(mangled);
    struct span last = signature_of(whole).name;
    char *name = heap_allocate(last.length + 1);
    memcpy(name, last.start, last.length);
    heap_free(whole);
    table_put(&names, (uintptr_t)virtual_table, name);
    return name;
}

static const char *name_of(const void *node)
{
    const char *const *const *virtual_table = *(const char *const *const *const *)node;
    const char *name = table_get(&names, (uintptr_t)virtual_table);
    return name != NULL ? name : learn_name(virtual_table);
}

/* A wrong guess at the layout matches no birth, so no wrong place is ever given. */
static struct forward_op forward_op_of(const uint64_t *node, struct forward_op last_run)
{
    static size_t last_match;
    for (size_t i = 0; i < COUNT_OF(SEQUENCE_WORDS); i++) {
        size_t guess = (last_match + i) % COUNT_OF(SEQUENCE_WORDS);
        uint64_t sequence = node[SEQUENCE_WORDS[guess]];
        uint64_t thread_id = node[SEQUENCE_WORDS[guess] + WORDS_TO_THREAD_ID];
        /* Such a node runs straight after the one that completed the gradient. */
        if (sequence == ACCUMULATING) {
            return last_run;
        }
        const struct birth *birth = birth_slot(thread_id, sequence);
        if (birth->sequence == sequence && birth->thread_id == thread_id) {
            last_match = guess;
            __builtin_prefetch(birth_slot(thread_id, sequence - PREFETCH_DISTANCE));
            return birth->forward;
        }
    }
    return (struct forward_op){0};
}

static void enter_node(struct autograd_state *state, const void *node, any_function real)
{
    int job_errno = errno;
    if (current_graph_task_id == NULL) {
        current_graph_task_id =
            (int (*)(void))hook_sibling(&hook_evaluate_function, real, CURRENT_GRAPH_TASK_ID);
    }
    state->graph_task_id = current_graph_task_id;
    const void *python_caller = python_innermost_frame();
    lock_take_within(&lock, LOCK_FOR_EVER);
    state->last_run = forward_op_of(node, state->last_run);
    struct region region = region_within(state->last_run.region, region_of_backward);
    state->node = (struct node){name_of(node), state->last_run, region, python_caller};
    lock_release(&lock);
    errno = job_errno;
}

HOT_PATH void evaluate_function(void *engine, void *task, const void *node, void *inputs,
                                const void *queue)
{
    __typeof__(evaluate_function) *real = REAL(evaluate_function);
    self_check_note_call(CALLED_EVALUATE);
    struct autograd_state *state = NULL;
    if (guard_is_running()) {
        ESCAPABLE(state = &this_thread()->autograd);
    }
    if (state == NULL) {
        real(engine, task, node, inputs, queue);
        return;
    }
    struct node outer = state->node;
    ESCAPABLE(enter_node(state, node, (any_function)real));
    real(engine, task, node, inputs, queue);
    state->node = outer;
}

void autograd_note_backward(void)
{
    if (autograd_node_of(&this_thread()->autograd) == NULL) {
        self_check_backward();
        struct region region = region_here();
        lock_take_within(&lock, LOCK_FOR_EVER);
        region_of_backward = region;
        lock_release(&lock);
    }
}

bool autograd_has_run(void)
{
    return was_called[CALLED_EVALUATE];
}
