/*
 * Which positions of an executable graph have a scan node. A node costs time on the GPU even with
 * nothing to scan, so watch mode has few: the graph is cut into stretches, such as a transformer's
 * blocks, with one node behind each.
 */
#ifndef GUARD_GRAPHS_SCAN_LAYOUT_H
#define GUARD_GRAPHS_SCAN_LAYOUT_H

#include "reducers/graphs/plan.h"
#include "reducers/values/scan_plan.h"

/* In a zeroed one, every position has a node. An update of the graph must keep its layout. */
struct scan_layout {
    uint32_t *numbers; /* of the nodes, by position; NO_POSITION where there is none */
    uint32_t position_count;
    uint32_t node_count;
};

/* Numbers the stretches in the plan's ops. */
void plan_cut_into_stretches(struct plan *plan);

/* For a plan that has been cut. Its owner frees the numbers. */
struct scan_layout scan_layout_for(const struct plan *plan);

/* The number by which the position's node asks for its scans, or NO_POSITION. */
uint32_t scan_layout_node(const struct scan_layout *layout, uint32_t position);

/* Where the scans of one replay go. */
struct scan_poster {
    const struct scan_layout *layout;
    struct stream *stream;
    uint64_t first_place;
    uint64_t tick_of_launch;
};

/* Empties the list. Scans at a position with no node are skipped and counted. */
void scan_poster_post(const struct scan_poster *poster, uint32_t position,
                      struct scan_list *requests);

#endif
