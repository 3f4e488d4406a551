/*
 * Digests of the weights after each optimizer's updates, with what the collectives say of whether
 * other ranks should hold the same. The report compares them.
 */
#ifndef GUARD_WEIGHT_SAMPLES_H
#define GUARD_WEIGHT_SAMPLES_H

#include "common/containers/array.h"
#include "common/model/weight_sample.h"
#include "reducers/collectives/communicators.h"
#include "reducers/provenance/version.h"

enum {
    WEIGHT_SET_LIMIT = 8
};

/* The weights of one optimizer. */
struct weight_set {
    uint64_t layout; /* a hash of their sizes and types; 0 for a free place */
    uint64_t elements;
    uint32_t
        broadcast_in; /* the communicator that broadcast about as many before the first update */
    uint32_t updates;
    uint32_t averagings;
    ARRAY_OF(struct weight_sample) unlogged;
    struct weight_sample newest; /* if it is not among those that are kept */
};

/* With the communicators' lock and the engine's. */
void weight_samples_note_round(struct communicator *communicator, const struct round_call *call,
                               const struct op *op);

/* With the engine's lock, as they are marked. Returns whether ranks will compare these weights. */
bool weight_samples_note_mark(const struct op *op);

/* With the engine's lock, once their scans have landed. */
void weight_samples_note_op(const struct pending_op *pending);

/* With the communicators' lock. NULL past the last. */
struct weight_set *weight_set_at(size_t position);

#endif
