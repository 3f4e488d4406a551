#include "common/launch/iterator_snapshot.h"

#include <stdatomic.h>

#include "common/base/message.h"

static atomic_bool has_stepped_down;

void iterator_step_down(const char *disagreement)
{
    if (!atomic_exchange(&has_stepped_down, true)) {
        message("this PyTorch is not laid out as expected (%s); what its kernels touch will be "
                "inferred from their parameters",
                disagreement);
    }
}

bool iterator_has_stepped_down(void)
{
    return has_stepped_down;
}
