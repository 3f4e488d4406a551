/*
 * Triton's kernels have no signature, but each comes in a cubin of its own that keeps its PTX for
 * debuggers. That says which parameters are inputs and which are outputs.
 */
#ifndef GUARD_CUBINS_H
#define GUARD_CUBINS_H

#include "common/loader/driver.h"
#include "interpose/call/call.h"
#include "interpose/kernels/pointer_uses.h"

void on_module_load(struct call *call, const CUmodule *module, const char *path);
void on_module_load_data(struct call *call, const CUmodule *module, const void *image);
void on_module_unload(CUmodule module);

struct pointer_uses pointer_uses_of(CUfunction function);

#endif
