#include "interpose/host/stack.h"

#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/loader/driver.h"
#include "common/loader/loaded.h"
#include "common/loader/unwinder.h"
#include "interpose/companion/companion.h"

static struct range driver_range;

void stack_pause(struct paused_stack *stack, const greg_t *registers)
{
    memcpy(stack->context.uc_mcontext.gregs, registers, sizeof(gregset_t));
    stack->python_depth = python_backtrace(stack->python, SITE_MAX_DEPTH);
}

void stack_prepare_reading(void)
{
    struct loaded_object library;
    if (loaded_object_at((uintptr_t)driver.cuCtxGetId, &library)) {
        driver_range = library.range;
    }
    ucontext_t here;
    uintptr_t callers[2];
    getcontext(&here);
    unwinder_backtrace_from(&here, callers, COUNT_OF(callers));
}

enum stack_owner stack_read(struct paused_stack *stack)
{
    stack->native_depth =
        unwinder_backtrace_from(&stack->context, stack->native, PAUSED_NATIVE_DEPTH);
    for (size_t i = 0; i < stack->native_depth; i++) {
        if (driver_range.start <= stack->native[i] && stack->native[i] < driver_range.end) {
            return STACK_OF_DRIVER;
        }
    }
    for (size_t i = 0; i < stack->python_depth; i++) {
        struct text text = TEXT_IN(stack->python_texts[i]);
        python_frame_describe(&stack->python[i], &text);
    }
    return stack->native_depth > 0 ? STACK_OF_JOB : STACK_UNREADABLE;
}

static size_t frames_of(const struct paused_stack *stack, struct frame *frames)
{
    size_t depth = 0;
    for (size_t i = 0; i < stack->python_depth; i++) {
        if (strncmp(stack->python_texts[i], COMPANION_FILE, strlen(COMPANION_FILE)) != 0) {
            frames[depth++] = (struct frame){.text = stack->python_texts[i]};
        }
    }
    if (depth > 0) {
        return depth;
    }
    for (; depth < min_u64(stack->native_depth, SITE_MAX_DEPTH); depth++) {
        frames[depth] = (struct frame){.address = stack->native[depth]};
    }
    return depth;
}

const struct site *stack_site(const struct paused_stack *stack)
{
    static struct table sites;
    struct frame frames[SITE_MAX_DEPTH];
    size_t depth = frames_of(stack, frames);
    uint64_t key = 0;
    for (size_t i = 0; i < depth; i++) {
        key = hash_mix(frames[i].text != NULL ? hash_string(key, frames[i].text) : key,
                       frames[i].address);
    }
    const struct site *site = table_get(&sites, key);
    if (site == NULL) {
        for (size_t i = 0; i < depth && frames[i].text != NULL; i++) {
            frames[i].text = heap_copy_string(frames[i].text);
        }
        site = site_create(frames, depth);
        table_put(&sites, key, (void *)site);
    }
    return site;
}
