#include "interpose/steps.h"

#include "interpose/lifecycle.h"
#include "reducers/streams.h"

void step_begin_by_hand(void)
{
    reducers_lock();
    start_next_step();
    reducers_unlock();
}
