/* Reads a kernel's mangled name: a short name for reports, and the types of its parameters. */
#ifndef GUARD_KERNEL_NAME_H
#define GUARD_KERNEL_NAME_H

#include "common/launch/kernel.h"

/* Fills in everything that follows from the symbol. The layout must be there already. */
void kernel_describe(struct kernel *kernel, const char *symbol);

/* What a C++ type name such as "c10::Half const" means. */
struct element element_of_type(struct span type);

#endif
