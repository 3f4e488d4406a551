/* Buffers that the job or the companion points out. A mark only reads, and orders nothing. */
#ifndef GUARD_MARKS_H
#define GUARD_MARKS_H

#include "interpose/call/call.h"

/*
 * Says that the buffer's contents, as of the work issued on the stream so far, are such a sink.
 * The name, which must live as long as the process, stands for the op in findings.
 */
void mark_buffer(enum sink sink, const char *name, struct view view, enum dtype dtype,
                 void *stream);

/* The same for several buffers, which the caller adds to the op. After NULL there is no end. */
struct op *mark_begin(struct call *call, enum sink sink, const char *name, void *stream);
void mark_end(struct call *call);

#endif
