/* The buffers that captured ops use. A graph keeps their addresses, and not the buffers alive. */
#ifndef GUARD_GRAPH_BUFFERS_H
#define GUARD_GRAPH_BUFFERS_H

#include "common/containers/array.h"
#include "common/containers/table.h"
#include "reducers/memory/memory.h"

/* The last replay that read a buffer. */
struct graph_read {
    uint64_t index;
    struct range range;
    struct op_label op;
    const struct site *capture_site;
};

struct finding;
struct graph_use;

/* What one captured graph uses. */
struct graph_uses {
    const struct site *capture_site;
    struct table by_serial;
    ARRAY_OF(struct graph_use *) all;
};

/* Sets each access's captured_in, which stays valid until the uses are freed. */
void graph_uses_add(struct graph_uses *uses, struct op *op, bool is_mark);
void graph_uses_free(struct graph_uses *uses);

/* Reports the buffers that have been freed. `launch` gives the replay's stream, site and step. */
void graph_uses_replay(const struct graph_uses *uses, const struct op *launch);

/* Whether any graph uses any buffer. This alone needs no lock. */
bool graph_buffers_exist(void);

/* Whether it matters to a graph that the buffer is freed. */
bool graph_needs(const struct buffer *buffer);
void graph_note_free(const struct buffer *buffer, const char *name, const struct site *site);

/* NULL if no replay has read the buffer. */
const struct graph_read *graph_last_read(const struct buffer *buffer);

/* The index of the process's first replay, or 0. It needs no lock. */
uint64_t graph_first_replay(void);

#endif
