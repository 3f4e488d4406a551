#include "interpose/host/access.h"

#include <cuda.h>

#include "common/base/options.h"
#include "common/signals/pages.h"
#include "common/system/own_thread.h"
#include "interpose/host/signals.h"
#include "interpose/host/trap.h"
#include "interpose/host/witness.h"

static bool is_asked_for(void)
{
    return option_choice_from_environment(OPTION_HOST_ACCESS) == SWITCH_ON &&
           option_choice_from_environment(OPTION_MODE) != MODE_OFF;
}

/* Threads may block signals long before CUDA is first used. */
__attribute__((constructor)) static void prepare(void)
{
    if (is_asked_for()) {
        signals_keep_unblocked();
    }
}

static void leave_child_alone(void)
{
    pages_begin(NULL);
    pages_open_in_child(0);
    signals_give_back_in_child();
}

static void take_signals(void)
{
    signals_take(trap_handle);
}

void host_access_start(void)
{
    if (!is_asked_for()) {
        return;
    }
    signals_keep_unblocked();
    witness_prepare();
    pthread_atfork(NULL, NULL, leave_child_alone);
    if (own_thread_start(witness_serve)) {
        pages_begin(take_signals);
    }
}

void host_access_stop(void)
{
    if (pages_are_watched()) {
        pages_stop();
    }
}

static bool overlaps(struct range pages, const void *start, size_t size)
{
    return range_overlaps(pages, (struct range){(uintptr_t)start, (uintptr_t)start + size});
}

/* The kernel kills a thread when it cannot write a signal's frame. */
static bool is_on_a_stack(struct range pages)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    stack_t alternate = {0};
    sigaltstack(NULL, &alternate);
    return overlaps(pages, start, size) || overlaps(pages, alternate.ss_sp, alternate.ss_size);
}

bool host_access_must_spare(struct range range, unsigned flags)
{
    return is_asked_for() &&
           (flags & (CU_MEMHOSTREGISTER_READ_ONLY | CU_MEMHOSTREGISTER_IOMEMORY) ||
            is_on_a_stack(pages_of(range)));
}
