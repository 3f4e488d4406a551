#include "interpose/core/stage.h"

#include <stdatomic.h>

#include "common/base/message.h"

enum {
    MODE_UNREAD = -1
};

READ_MOSTLY _Atomic enum guard_stage guard_stage;
READ_MOSTLY static atomic_int mode = MODE_UNREAD;

static enum mode guard_mode(void)
{
    if (mode == MODE_UNREAD) {
        mode = option_choice_from_environment(OPTION_MODE);
    }
    return mode;
}

bool guard_is_enabled(void)
{
    return guard_stage != GUARD_STOPPED && given_up_because() == NULL && guard_mode() != MODE_OFF;
}

bool guard_is_running(void)
{
    return guard_stage == GUARD_RUNNING && given_up_because() == NULL;
}

bool guard_has_failed(void)
{
    return guard_stage == GUARD_RUNNING && given_up_because() != NULL;
}
