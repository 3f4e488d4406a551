/* Tells of a round on which ranks disagree: in what they called, or in the bytes that they hold. */
#ifndef GUARD_RANKS_MISMATCHES_H
#define GUARD_RANKS_MISMATCHES_H

#include "command/ranks/model.h"

/* What one rank says. Those that agree have the same key. */
struct vote {
    uint64_t key;
    struct member *member;
    const struct row *row; /* NULL for a block of collectives */
    bool is_source;        /* it sent what the others should hold */
};

struct mismatch {
    ARRAY_OF(struct vote) votes; /* empty: there is none */
    uint64_t sequence;
    uint64_t last;
    uint64_t count;             /* of rounds like it */
    const struct block *before; /* an earlier block that differs too, or NULL */
};

void tell_of_mismatch(struct folder *folder, struct joined_communicator *joined,
                      struct mismatch *mismatch);
void tell_of_difference(struct folder *folder, const struct joined_communicator *joined,
                        struct mismatch *mismatch);

#endif
