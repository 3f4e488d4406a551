/* Buffers that the job or the companion points out. A mark only reads, and orders nothing. */
#ifndef GUARD_MARKS_H
#define GUARD_MARKS_H

#include "common/op.h"

/*
 * Says that the buffer's contents, as of the work issued on the stream so far, are such a sink.
 * The name, which must live as long as the process, stands for the op in findings.
 */
void mark_buffer(enum sink sink, const char *name, struct view view, enum dtype dtype,
                 void *stream);

#endif
