/* Executable graphs: which ops each holds now, and whether it has scan nodes. */
#ifndef GUARD_EXECUTABLES_H
#define GUARD_EXECUTABLES_H

#include "reducers/graphs/outline.h"
#include "reducers/graphs/short_cut.h"

/* What an executable graph does. All but the plan are only for watch mode. */
struct program {
    struct plan *plan; /* NULL when that is not known */
    struct graph_flow *flow;
    struct outline *outline;
    struct short_cut *short_cut; /* NULL until a replay has shown that it has no race in itself */
};

struct executable {
    struct program program;
    const struct context *context;
    struct outside_order outside;
    bool has_scan_nodes;
    struct scan_layout layout;
    struct channel *channel; /* which they read */
    struct moment last_launch;
    struct executable *next_retired;
};

void handle_executable(struct event *event);

/* NULL if its instantiation was not seen. */
struct executable *executable_for(const void *handle);

/* Without the lock: between these two, the driver instantiates the graph or updates from it. */
void executable_add_scan_nodes(const struct executable_change *asked);
void executable_remove_scan_nodes(const struct event *event);

#endif
