/* The scan kernels as loaded in one context, and the slots that their results land in. */
#ifndef GUARD_SCANNER_H
#define GUARD_SCANNER_H

#include "reducers/scan/batch.h"
#include "reducers/scan/board.h"

struct scanner;

/*
 * Loads every kernel and takes all memory. Both can synchronise the device, so this is done once,
 * when a context is first seen. On failure it says why and returns NULL.
 */
struct scanner *scanner_open(void *context_handle);

/* These five make no CUDA call. Calls to them must not overlap. */
bool scanner_take_slot(struct scanner *scanner, struct scan_ticket *ticket);
bool scanner_read(const struct scanner *scanner, struct scan_ticket ticket,
                  struct scan_result *result);
/* Of a result that has been read, and has a NaN or a +inf. */
const struct scan_map *scanner_map(const struct scanner *scanner, struct scan_ticket ticket);
void scanner_return_slot(struct scanner *scanner, struct scan_ticket ticket);

/* For work that can be done without. The rest are kept for the scans that verdicts rest on. */
bool scanner_can_spare_slots(const struct scanner *scanner, size_t count);

/*
 * Enqueues one kernel for all the requests, whose entries must fit a batch. It never waits. If the
 * first few are gates, the others get a result only if a gate is a NaN or an inf.
 */
bool scanner_launch_gated(struct scanner *scanner, void *stream_handle,
                          const struct scan_request *requests, size_t count, size_t gate_count);

static inline bool scanner_launch_all(struct scanner *scanner, void *stream_handle,
                                      const struct scan_request *requests, size_t count)
{
    return scanner_launch_gated(scanner, stream_handle, requests, count, 0);
}

static inline bool scanner_launch(struct scanner *scanner, void *stream_handle,
                                  const struct view *view, enum dtype dtype,
                                  struct scan_ticket ticket)
{
    return scanner_launch_all(scanner, stream_handle, &(struct scan_request){view, dtype, ticket},
                              1);
}

/* A stream that waits for no other. If there can be none, the scanner has failed. */
void *scanner_own_stream(struct scanner *scanner);

enum {
    OWN_STREAM_MILLISECONDS = 5000
};

/* False if that took too long, and then too the scanner has failed. */
bool scanner_wait_for_own_stream(struct scanner *scanner);

struct board *scanner_board(const struct scanner *scanner);

/* Posts a scan for a graph's node to run. It counts among the four above. */
bool scanner_post(struct scanner *scanner, uint64_t place, const struct view *view,
                  enum dtype dtype, struct scan_ticket ticket);

struct scan_node_spec {
    uint32_t position;
    uint64_t bytes; /* of the largest view that it may be asked to scan */
    const void *dependencies;
    size_t dependency_count;
};

/* Each returns a new node of the graph, or NULL. The counter must come before all the others. */
void *scanner_add_counter_node(const struct scanner *scanner, void *graph,
                               const struct channel *channel);
void *scanner_add_scan_node(const struct scanner *scanner, void *graph,
                            const struct channel *channel, struct scan_node_spec spec);

/* What a failure to add those nodes costs. */
extern struct loss scans_in_graph;

#endif
