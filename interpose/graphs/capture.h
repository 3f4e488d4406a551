/* The start and end of captures, and what the job does to a graph before it instantiates it. */
#ifndef GUARD_GRAPHS_CAPTURE_H
#define GUARD_GRAPHS_CAPTURE_H

#include "interpose/graphs/recording.h"

void on_begin_capture(struct call *call, CUstream stream);
void on_end_capture(struct call *call, CUstream stream);
void on_graph_destroy(struct call *call, CUgraph graph);
void on_node_edit(struct call *call, CUgraphNode node);

/* Before a block or an allocation leaves the memory map. `name` lives as long as the process. */
void graphs_note_free(uint64_t address, const char *name);
void graphs_note_block_free(uint64_t address);

/* Without the reducers' lock. NULL stands for a stream that is not known. */
bool graphs_may_be_capturing(const void *stream);

/* The rest need the reducers' lock. */

/* NULL unless the graph came from a capture that has ended. */
struct recording *recording_of_graph(CUgraph graph);

/* The captures that are under way, linked by next_open. */
struct recording *open_recordings(void);

#endif
