/* Once a fault is placed at a station of an outline: the ops that the station stands for. */
#ifndef GUARD_GRAPHS_HIDDEN_OPS_H
#define GUARD_GRAPHS_HIDDEN_OPS_H

#include "reducers/provenance/dataflow.h"

/* `hidden` is an outline's, and `link` the write of one of its stations. */
void list_hidden_ops(const struct hidden_ops *hidden, uint32_t link, struct placed_op op,
                     struct placement *placement);

#endif
