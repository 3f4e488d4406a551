/* Tells the engine that the GPU has failed. */
#ifndef GUARD_DEVICE_FAULTS_H
#define GUARD_DEVICE_FAULTS_H

#include "interpose/call/call.h"

/* Does nothing unless it has. The call is one of the job's that has just failed, or NULL. */
void tell_of_any_fault(const struct call *call) __attribute__((cold));

#endif
