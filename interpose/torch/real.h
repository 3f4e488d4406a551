/* Reaches the PyTorch function behind one that the guard interposes. */
#ifndef GUARD_REAL_H
#define GUARD_REAL_H

#include "interpose/core/hook.h"

/* A process has one PyTorch, whoever calls, and a caller that was linked against it has loaded it.
 */
#define DEFINE_REAL(function, mangled)                                                \
    static struct hook hook_##function = {                                            \
        .name = #function, .symbol = (mangled), .wrapper = (any_function)(function)}; \
    REGISTER_HOOK(function)
#define REAL(function) ((__typeof__(function) *)hook_target(&hook_##function))

#endif
