/* Faults that show, through their findings, which region an op was in. */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include "tests/scenarios/fixture.h"

enum {
    BAD_INDEX = 37
};

/* Leaves an inf in z at BAD_INDEX, made by the kernel "add". Only a check makes it an error. */
void overflow(cudaStream_t stream);

/*
 * Two unordered copies into x. Each place that calls this gets a finding of its own, and they come
 * in the order of the calls.
 */
void race(void);

#endif
