/*
 * A replay's values in watch mode, outside an alert. Of all that its ops write, only a few tensors
 * get a version: those that are scanned, and those that outlast the graph. Each is tied to the
 * nearest such tensors that it was computed from, so blame passes over the ops in between.
 *
 * Scanned are what one stretch hands to the next, the gradients, the graph's results, and what the
 * job marks or downloads.
 */
#ifndef GUARD_GRAPHS_OUTLINE_H
#define GUARD_GRAPHS_OUTLINE_H

#include "reducers/graphs/graph_flow.h"
#include "reducers/provenance/dataflow.h"

enum station_kind {
    STATION_LOOKS_UP, /* what the shadow map has there */
    STATION_PROBES,   /* the same, after a scan if that is not known */
    STATION_WRITES,
    STATION_ERASES, /* integers */
};

/* What has to be done for one access. */
struct station {
    enum station_kind kind;
    uint32_t op;
    uint32_t link;
    uint32_t serial;   /* by which others name it as their parent */
    uint32_t position; /* of its scan, or NO_POSITION */
    uint32_t first_parent;
    uint32_t parent_count;
    bool is_stored; /* in the shadow map, since something outside the outline reads it */
    bool has_children;
    bool is_bypassed;   /* later stations stand for its op as well */
    bool is_made_alone; /* its op reads no floats */
    struct access access;
};

typedef ARRAY_OF(struct station) station_array;

/* What the outline makes of a write. */
enum showing {
    HIDDEN_IN_STRETCH,
    HIDDEN_ACROSS_STRETCHES, /* it was worth a scan, and could get none */
    SHOWN,
};

struct outline {
    const struct plan *plan;
    const struct graph_flow *flow;
    struct hidden_ops hidden; /* its parts are links */
    uint8_t *showings;        /* by link */
    station_array inputs;     /* from outside the graph */
    station_array stations;   /* in the order of their ops */
    ARRAY_OF(uint32_t) parents;
    uint32_t serial_count;
    bool may_write_anywhere;
    bool may_follow_pointers;
};

struct outline *outline_create(const struct plan *plan, const struct graph_flow *flow);
void outline_free(struct outline *outline);

#endif
