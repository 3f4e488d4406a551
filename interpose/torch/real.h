/* Reaches the PyTorch function behind one that the guard interposes. */
#ifndef GUARD_REAL_H
#define GUARD_REAL_H

#include "interpose/core/hook.h"

/* A caller that was linked against the symbol has loaded the library that defines it. */
#define DEFINE_REAL(function, mangled)                                                \
    static struct hook hook_##function = {                                            \
        .name = #function, .symbol = (mangled), .wrapper = (any_function)(function)}; \
    REGISTER_HOOK(function)
#define REAL(function) \
    ((__typeof__(function) *)hook_target_for(&hook_##function, __builtin_return_address(0)))

#endif
