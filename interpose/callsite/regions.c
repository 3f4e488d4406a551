#include "interpose/callsite/regions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "common/base/text.h"
#include "interpose/callsite/names.h"

enum {
    MAX_DEPTH = 64
};

struct open_region {
    struct region_key key;
    char name[REGION_NAME_SIZE];
};

/* One thread's open regions, outermost first. They are changed only under the names' lock. */
struct stack {
    struct stack *next;
    /* Joining waits for an op, since most ranges of a traced job never issue one. */
    atomic_bool has_changed;
    const char *joined;
    size_t depth;
    uint64_t unrecorded; /* pushes past MAX_DEPTH that are still to be popped */
    struct open_region regions[MAX_DEPTH];
};

static HANDLER_LOCAL struct stack *own;
static HANDLER_LOCAL uint64_t ignoring_depth;
static struct stack *all_stacks;
static pthread_key_t cleanup_key;
static bool has_cleanup_key;

static void unlist_and_free(struct stack *stack)
{
    names_lock();
    struct stack **link = &all_stacks;
    while (*link != stack) {
        link = &(*link)->next;
    }
    *link = (*link)->next;
    names_unlock();
    own = NULL;
    heap_free(stack);
}

static void free_stack(void *stack)
{
    ESCAPABLE(unlist_and_free(stack));
}

static struct stack *own_stack(void)
{
    if (own == NULL) {
        own = HEAP_NEW(struct stack);
        own->next = all_stacks;
        all_stacks = own;
        has_cleanup_key = has_cleanup_key || pthread_key_create(&cleanup_key, free_stack) == 0;
        if (has_cleanup_key) {
            pthread_setspecific(cleanup_key, own);
        }
    }
    return own;
}

SLOW_PATH static void join_names(struct stack *stack)
{
    char storage[NAME_SIZE];
    struct text joined = TEXT_IN(storage);
    names_lock();
    for (size_t i = 0; i < stack->depth; i++) {
        const char *name = stack->regions[i].name;
        if (name[0] != '\0') {
            text_add_string(&joined, joined.length > 0 ? "/" : "");
            text_add_string(&joined, name);
        }
    }
    stack->joined = joined.length > 0 ? name_intern_locked(storage) : NULL;
    stack->has_changed = false;
    names_unlock();
}

struct region region_here(void)
{
    struct stack *stack = own;
    if (stack != NULL && stack->has_changed) {
        join_names(stack);
    }
    return (struct region){stack != NULL ? stack->joined : NULL, ignoring_depth > 0};
}

void region_open(struct region_key key, const char *name)
{
    names_lock();
    struct stack *stack = own_stack();
    if (stack->depth < MAX_DEPTH && stack->unrecorded == 0) {
        struct open_region *region = &stack->regions[stack->depth++];
        struct text copy = TEXT_IN(region->name);
        text_add_string(&copy, name != NULL ? name : "");
        region->key = key;
        stack->has_changed = true;
    } else if (key.kind != REGION_STARTED) {
        stack->unrecorded++;
    }
    names_unlock();
}

static bool remove_innermost(struct stack *stack, struct region_key key)
{
    for (size_t above = stack->depth; above > 0; above--) {
        struct open_region *region = &stack->regions[above - 1];
        if (region->key.kind == key.kind && region->key.domain == key.domain &&
            region->key.id == key.id) {
            memmove(region, region + 1, (stack->depth - above) * sizeof(*region));
            stack->depth--;
            stack->has_changed = true;
            return true;
        }
    }
    return false;
}

void region_close(struct region_key key)
{
    names_lock();
    if (key.kind == REGION_STARTED) {
        struct stack *stack = all_stacks;
        while (stack != NULL && !remove_innermost(stack, key)) {
            stack = stack->next;
        }
    } else if (own != NULL && own->unrecorded > 0) {
        own->unrecorded--;
    } else if (own != NULL) {
        remove_innermost(own, key);
    }
    names_unlock();
}

void region_begin_ignoring(void)
{
    ignoring_depth++;
}

void region_end_ignoring(void)
{
    if (ignoring_depth > 0) {
        ignoring_depth--;
    }
}

bool region_is_ignoring(void)
{
    return ignoring_depth > 0;
}
