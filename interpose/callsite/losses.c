#include "interpose/callsite/losses.h"

#include <stdatomic.h>

#include "common/base/message.h"
#include "common/results/coverage.h"

enum {
    /* Frameworks step an optimizer before training, once for each part, to make its state. */
    PATIENCE_IN_STEPS = 1000
};

static atomic_bool has_seen_loss;
static atomic_bool has_optimizer_stepped;
static atomic_int_fast64_t steps_without;

static void tell(void)
{
    message("an optimizer has stepped, but no backward pass was seen to start from a loss of one "
            "element, so bad values here are not judged by the loss; that is normal in a "
            "pipeline's earlier stages");
}

void losses_note_loss(void)
{
    if (!has_seen_loss) {
        has_seen_loss = true;
        coverage_add(MISSED_LOSSES, -atomic_exchange(&steps_without, 0));
    }
}

enum root losses_next_root(void)
{
    return atomic_exchange(&has_optimizer_stepped, false) ? ROOT_AFTER_OPTIMIZER : ROOT_OF_TRAINING;
}

void losses_note_optimizer_step(void)
{
    has_optimizer_stepped = true;
    if (!has_seen_loss) {
        coverage_add(MISSED_LOSSES, 1);
        if (++steps_without == PATIENCE_IN_STEPS) {
            tell();
        }
    }
}

void losses_finish(void)
{
    if (steps_without > 0 && steps_without < PATIENCE_IN_STEPS) {
        tell();
    }
}
