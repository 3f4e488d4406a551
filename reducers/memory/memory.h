/* The memory map: CUDA's allocations, and the blocks that a caching allocator cuts from them. */
#ifndef GUARD_MEMORY_H
#define GUARD_MEMORY_H

#include "common/containers/intervals.h"
#include "common/model/event.h"

struct garbage;

struct mapping_id {
    uint64_t address;
    uint64_t serial;
};

/* The part of the model, such as a transformer's block, that a tensor belongs to. */
struct block_tie {
    const struct module *block;
    bool is_weight;
    uint8_t reader_count; /* of parts whose captured ops have read it */
};

struct buffer {
    struct interval node;
    enum memory_kind kind;
    const struct context *context;
    const struct site *site;
    uint64_t serial;         /* tells one life of an address from the next */
    struct garbage *garbage; /* its unwritten parts, or NULL. One heap_free frees it */
    bool has_blocks;
    bool is_touched;                 /* some op may have used it */
    bool is_written;                 /* some op may have written to it */
    bool is_unread_output;           /* a replay wrote it, and no op has used it since */
    bool is_shared;                  /* other processes can write to it */
    bool is_module_buffer;           /* such as BatchNorm's statistics */
    bool is_placeholder;             /* for the freed data of a tensor that is kept for its graph */
    bool cannot_be_protected;        /* pinned memory whose pages must stay open */
    const void *freeing_call;        /* the call that is freeing it right now, or NULL */
    struct mapping_id first_mapping; /* of the same memory, if this is a further one */
    const void *own_stream; /* of a block: the handle of the stream it was allocated on, or NULL */
    bool is_pooled; /* of a graph's private pool, where a block stays the graph's once freed */
    uint64_t last_update;   /* the index of the last op of an optimizer that wrote to it */
    uint64_t last_new_data; /* that of the last other op that wrote more than a constant */
    struct block_tie tie;
    struct tensor tensor;
};

/* Replaces whatever the map had there. Blocks lie in allocations; other kinds are allocations. */
struct buffer *memory_add(struct range range, enum memory_kind kind, const struct context *context,
                          const struct site *site);

/* The blocks go too, unless the kind is a mapping: their addresses outlive that. */
void memory_remove_allocations(struct range range, enum memory_kind kind);
void memory_remove_block(struct buffer *block);

struct buffer *memory_allocation_at(uint64_t address);
struct buffer *memory_block_at(uint64_t address);

/* The block there, or else the allocation, unless a caching allocator has cut that into blocks. */
struct buffer *memory_buffer_at(uint64_t address);

/* Whether a framework's allocator is at work in this process. */
bool memory_has_had_blocks(void);

/* The bytes that belong to a buffer's user, without the allocator's rounding. */
struct range buffer_range(const struct buffer *buffer);

/* Remembers which buffers the op has used. */
void memory_note_op(const struct op *op);

/* After work that may have written anywhere, no buffer is known to be still empty. */
void memory_touch_all(void);
bool buffer_is_fresh(const struct buffer *buffer);

/* An allocation serves one pool all its life, so the blocks later cut from it are pooled too. */
void memory_mark_pooled(struct range range);

/* Other processes or devices can write to it from now on, and so to its blocks. */
void memory_mark_shared(struct buffer *allocation);

/* False if, since the op with that index, it has only been filled or written by an optimizer. */
bool buffer_may_have_new_data(const struct buffer *buffer, uint64_t since);

/* Counts the work that may have written to buffers which it does not name. */
uint64_t memory_blind_writes(void);

/* Whether only this process's ops can write to it. */
bool block_is_private(const struct buffer *block);

/* Whether nothing has been written to a tensor since its birth, going by the ops' footprints. */
bool block_has_had_no_write(const struct buffer *block);

/* The same, and all of those footprints were exact. */
bool block_is_unwritten(const struct buffer *block);

/* False for a view that starts in a block and runs past its end. */
bool fits_its_block(const struct view *view);

/*
 * Whether a kernel of this context can safely read all of the range. In a replay, the buffer as it
 * was captured is given: a block of the graph's pool counts although it has been freed.
 */
bool memory_is_scannable_in(const struct buffer *captured, struct range range,
                            const struct context *context);

struct memory_facts memory_facts_of(struct range range);

#endif
