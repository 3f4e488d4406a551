/* Hands the engine an event, and then writes what it has found. That may end the job. */
#ifndef GUARD_EMIT_H
#define GUARD_EMIT_H

#include "interpose/core/stage.h"
#include "reducers/engine.h"
#include "report/process.h"

static inline void emit(struct event *event)
{
    engine_handle(event);
    process_write_findings();
}

#endif
