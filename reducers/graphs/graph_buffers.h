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

/* What is known of a buffer that replays overwrite. */
struct graph_output {
    const struct site *capture_site; /* NULL until one has */
    struct op_label writer;          /* in the last of them */
    char *parameter;                 /* whose gradient it is, or NULL */
    uint32_t lossy_rounds;
    bool is_round_lossy;
};

/* A graph's first access to a buffer, if it takes no notice of the old contents. */
struct graph_write {
    const struct buffer *captured_in;
    struct op_label op;
    bool is_used_in_graph; /* outside the backward pass, as by an optimizer */
};

struct finding;
struct graph_use;

/* What one captured graph uses. */
struct graph_uses {
    const struct site *capture_site;
    struct table by_serial;
    ARRAY_OF(struct graph_use *) all;
    ARRAY_OF(struct graph_write) writes; /* outside the forward pass */
    /* Those that a replay has to look at, as of that many frees from under any graph. */
    ARRAY_OF(struct graph_use *) notable;
    uint64_t notable_as_of;
};

/* Sets each access's captured_in, which stays valid until the uses are freed. */
void graph_uses_add(struct graph_uses *uses, struct op *op, bool is_mark);
void graph_uses_free(struct graph_uses *uses);

/* Reports the buffers that have been freed. `launch` gives the replay's stream, site and step. */
void graph_uses_replay(struct graph_uses *uses, const struct op *launch);

struct op_label label_in_replay(struct op_label captured, const struct op *launch);

/* Whether any graph uses any buffer. This alone needs no lock. */
bool graph_buffers_exist(void);

/* Whether it matters to a graph that the buffer is freed. */
bool graph_needs(const struct buffer *buffer);
void graph_note_free(const struct buffer *buffer, const char *name, const struct site *site);

/* Whether an op of any graph writes to the buffer that an access was captured in. */
bool graphs_write_to(const struct buffer *captured_in);

/* NULL if no replay has read the buffer. */
const struct graph_read *graph_last_read(const struct buffer *buffer);

/* NULL if no graph uses the buffer. */
struct graph_output *graph_output_in(const struct buffer *buffer);

/* The index of the last replay that surely used a freed buffer, or 0. */
uint64_t graph_last_freed_use(void);

/* The index of the process's first replay, or 0. It needs no lock. */
uint64_t graph_first_replay(void);

#endif
