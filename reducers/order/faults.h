/*
 * Tells which races are one fault. The cure of a race is imagined to be in place: a wait for the
 * earlier stream, just behind the earlier line or ahead of the later, or else a record_stream. Any
 * race that it would have prevented belongs to the same fault.
 */
#ifndef GUARD_FAULTS_H
#define GUARD_FAULTS_H

#include "reducers/order/streams.h"

struct symptom {
    uint64_t key; /* the same in each sighting */
    struct moment earlier;
    const struct site *earlier_site;
    bool follows_collective;
    const struct site *later_site;
    const struct stream *later_stream; /* NULL for the host */
    const struct site *unrecorded;     /* where the tensor that lacks record_stream was allocated */
};

/* The key of the fault's first symptom. */
uint64_t fault_behind(const struct symptom *symptom);

/* Two lines that were part of some fault may later race on their own, and are then told again. */
static inline uint64_t finding_key_in_fault(uint64_t key, uint64_t fault)
{
    return hash_mix(key, fault == key);
}

#endif
