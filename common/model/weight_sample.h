/* The weights of one optimizer after one of its updates, by which replicas are compared. */
#ifndef GUARD_WEIGHT_SAMPLE_H
#define GUARD_WEIGHT_SAMPLE_H

#include "common/base/support.h"

/* The log has these as a row, in this order. Communicators go by their numbers, or are 0. */
struct weight_sample {
    uint32_t update; /* from 1 */
    uint32_t step;
    uint32_t all_reduces; /* so far; ranks that differ in it may be at different points */
    uint32_t reduced_in;  /* where this step's backward pass all-reduced as much as the weights */
    uint32_t averagings;  /* the updates so far whose steps did that outside the backward pass */
    uint32_t digest;
};

#endif
