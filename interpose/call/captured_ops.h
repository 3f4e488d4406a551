/*
 * Calls on a stream that is being captured. The guard only watches a capture: it adds nothing to
 * it, and asks the driver nothing but where each stream's capture stands.
 */
#ifndef GUARD_CAPTURED_OPS_H
#define GUARD_CAPTURED_OPS_H

#include "common/launch/graph.h"

/* Before the call. NULL, and counted, if the capture is not recorded. */
struct captured_op *captured_op_open(void *stream);

/* Takes the op over, once its nodes are in the graph or it is known that there will be none. */
void captured_op_end(struct captured_op *captured, bool is_in_graph);

/* NULL stands for a stream that is not known. */
bool stream_may_be_captured(const void *stream);

#endif
