/*
 * The size of each batch, taken from the first tensor that a forward pass reads from outside the
 * model. A later tensor's axes are told by those sizes, where that leaves no doubt.
 */
#ifndef GUARD_BATCHES_H
#define GUARD_BATCHES_H

#include "common/model/event.h"

/* What the job handed to its model. */
struct batch {
    uint64_t index; /* of the op that read it first; 0 if the batch is not known */
    struct shape shape;
    uint32_t sample_axis;
    uint64_t samples;
    uint64_t tokens;   /* 0 if it has no such axis */
    bool knows_tokens; /* whether an index along that axis is a position in the sequence */
    bool is_assumed;   /* nothing has shown which axis counts samples */
};

enum {
    NO_AXIS = SHAPE_KEPT_RANK
};

struct batch_axes {
    uint32_t samples;
    uint32_t tokens;
};

void batches_learn_layout(enum batch_layout layout);
void batches_learn_size(uint64_t size);

/* After either of these, the next ops in a module may read a batch. */
void batches_note_weights(void);
void batches_note_mark(const struct op *mark);

extern uint32_t batch_looks_left;
void batches_look_at(const struct op *op);

static inline void batches_note_op(const struct op *op)
{
    if (batch_looks_left > 0 || op->effect == EFFECT_UPLOAD) {
        batches_look_at(op);
    }
}

/* The last that had entered the model by the op with this index. */
struct batch batch_at(uint64_t index);

/* `is_as_given`: the tensor is known to begin with the same two axes as the batch. */
struct batch_axes batch_axes_of(const struct batch *batch, const struct shape *shape,
                                bool is_as_given);

#endif
