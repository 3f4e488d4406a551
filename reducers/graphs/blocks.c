#include "reducers/graphs/blocks.h"

#include "reducers/memory/memory.h"

enum {
    /* A block's input is also read by ops that seem to end the block before. A mask has more. */
    MOST_READERS = 2
};

void blocks_note_weight(uint64_t address, const struct module *block)
{
    struct buffer *buffer = memory_block_at(address);
    if (buffer != NULL) {
        buffer->tie = (struct block_tie){.block = block, .is_weight = true};
    }
}

static struct block_tie *tie_of(const struct access *access)
{
    bool is_read = access->direction & READS && access->certainty != CERTAINTY_UNKNOWN;
    struct buffer *buffer = is_read ? memory_block_at(access->view.base) : NULL;
    return buffer != NULL ? &buffer->tie : NULL;
}

static const struct block_tie *surest_tie(const struct op *op)
{
    const struct block_tie *saved = NULL;
    for (size_t i = 0; i < op->access_count; i++) {
        const struct block_tie *tie = tie_of(&op->accesses[i]);
        if (tie != NULL && tie->is_weight) {
            return tie;
        }
        if (tie != NULL && tie->reader_count > 0 && tie->reader_count <= MOST_READERS) {
            saved = tie;
        }
    }
    return op->scope.phase == PHASE_BACKWARD ? saved : NULL;
}

static void tie_inputs(const struct op *op, const struct module *block)
{
    for (size_t i = 0; i < op->access_count; i++) {
        struct block_tie *tie = tie_of(&op->accesses[i]);
        if (tie != NULL && !tie->is_weight && (tie->reader_count == 0 || tie->block != block)) {
            tie->block = block;
            tie->reader_count = (uint8_t)min_u64(tie->reader_count + 1, MOST_READERS + 1);
        }
    }
}

void blocks_place_op(struct block_trail *trail, struct op *op)
{
    struct scope *scope = &op->scope;
    bool is_in_model = scope->phase == PHASE_FORWARD || scope->phase == PHASE_BACKWARD;
    if (!is_in_model || block_of(scope) != NULL) {
        *trail = (struct block_trail){0};
        return;
    }
    const struct block_tie *tie = surest_tie(op);
    if (tie != NULL || scope->module != trail->caller) {
        *trail = (struct block_trail){tie != NULL ? tie->block : NULL, scope->module};
    }
    if (scope->phase == PHASE_FORWARD) {
        tie_inputs(op, trail->block);
    }
    if (trail->block != NULL) {
        scope->module = trail->block;
    }
}
