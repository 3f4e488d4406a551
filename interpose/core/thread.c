#include "interpose/core/thread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "interpose/core/emit.h"

HANDLER_LOCAL struct thread *current_thread;
static pthread_key_t cleanup_key;
static bool has_cleanup_key;

static void free_thread(void *data)
{
    struct thread *thread = data;
    current_thread = NULL;
    for (size_t i = 0; i < thread->own_stream_count && guard_is_running(); i++) {
        struct event end = {EVENT_LIFETIME,
                            .lifetime = {STREAM_ENDS, .key = thread->own_stream_keys[i]}};
        ESCAPABLE(emit(&end));
    }
    heap_free(thread->own_stream_keys);
    heap_free(thread->op.accesses);
    heap_free(thread->group.members.items);
    operators_free(&thread->operators);
    clock_free(&thread->spare_clock);
    native_stacks_free(&thread->native_stacks);
    heap_free(thread);
}

static void create_key(void)
{
    has_cleanup_key = pthread_key_create(&cleanup_key, free_thread) == 0;
}

struct thread *thread_create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_uint_fast64_t last_serial;
    struct thread *thread = HEAP_NEW_HOT(struct thread);
    current_thread = thread;
    thread->serial = atomic_fetch_add(&last_serial, 1) + 1;
    pthread_once(&once, create_key);
    if (has_cleanup_key) {
        pthread_setspecific(cleanup_key, thread);
    }
    return thread;
}
