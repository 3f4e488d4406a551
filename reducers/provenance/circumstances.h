/* An origin in the job's own terms: which samples, tokens, micro-batch and parameter, and when. */
#ifndef GUARD_CIRCUMSTANCES_H
#define GUARD_CIRCUMSTANCES_H

#include "common/model/event.h"
#include "reducers/provenance/arithmetic.h"
#include "reducers/provenance/bad_indices.h"

struct harm;

/* A tensor that may turn out to be a parameter, or a flat buffer of them. */
struct stored_tensor {
    struct bad_elements bad;
    struct range range;
    uint64_t first_bad; /* its address */
    const struct site *site;
    struct model_parameter parameter; /* as far as that was known then */
};

/* Healthy jobs make origins too, so this is only gathered. A finding works the rest out. */
struct circumstances {
    int64_t time_ms;
    struct operand_facts operands;
    struct operand_facts operands_of_nan; /* that an inf has led to */
    struct op_label inf_maker;            /* of a deliberate inf that the op read; or nameless */
    struct bad_elements born;
    bool is_of_weights;

    /* These are for what is born outside the passes, as a bad weight is. */
    struct stored_tensor stored;
    bool awaits_reader;
    bool awaits_use;
    struct bad_elements used; /* the first activation that it spoilt */
    uint64_t use_index;
};

/* What the op has passed on from its inputs is given by its origin, or NULL. */
void circumstances_note_birth(struct origin *origin, const struct pending_op *pending,
                              const struct output *output, const struct origin *inherited_nan,
                              const struct origin *inherited_inf);

/* The op has passed the origin on to that output, which was scanned. */
void circumstances_note_heir(struct origin *origin, const struct pending_op *pending,
                             const struct output *output);

/* The finding must have its origin's evidence already. */
void circumstances_describe(const struct origin *origin, const struct harm *harm,
                            struct finding *finding);

#endif
