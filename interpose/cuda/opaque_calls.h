/* A handler for the rare calls whose operands are not read. */
#ifndef GUARD_OPAQUE_CALLS_H
#define GUARD_OPAQUE_CALLS_H

#include "interpose/call/call.h"

/* The call counts as an unknown op, which may have written anywhere. */
void on_opaque_call(struct call *call, void *stream, enum counter counter);

#endif
