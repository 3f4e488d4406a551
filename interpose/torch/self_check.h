/* Notices a hook that PyTorch no longer has, or no longer calls. Without it findings just vanish.
 */
#ifndef GUARD_SELF_CHECK_H
#define GUARD_SELF_CHECK_H

#include <stdatomic.h>

#include "common/launch/launch.h"

/* The interposed functions that every job calls. */
enum interposed {
    CALLED_MEMORY_REPORT,
    CALLED_EMPTY,
    CALLED_DATA_PTR,
    CALLED_STEP_CALLBACKS,
    CALLED_SEQUENCE_NUMBER,
    CALLED_EVALUATE,
    INTERPOSED_COUNT
};

extern atomic_bool was_called[INTERPOSED_COUNT];

/* It only reads as a rule, so that threads do not fight for the cache line. */
static inline void self_check_note_call(enum interposed function)
{
    if (!atomic_load_explicit(&was_called[function], memory_order_relaxed)) {
        was_called[function] = true;
    }
}

/* Each of these comes at a moment by which some of the functions must have been called. */
void self_check_launch(const struct kernel *kernel, const struct iterator_snapshot *iterator);
void self_check_tensor_without_block(void);
void self_check_backward(void);

#endif
