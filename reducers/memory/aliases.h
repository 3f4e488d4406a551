/* The virtual memory calls can map one piece of memory at several addresses. */
#ifndef GUARD_ALIASES_H
#define GUARD_ALIASES_H

#include "reducers/memory/memory.h"

void aliases_note_mapping(struct buffer *mapping, uint64_t handle);

/* Another process may map the memory too, and write to it. */
void aliases_note_export(uint64_t handle);

/* The handle's value may be given out again, while its mappings live on. */
void aliases_forget_handle(uint64_t handle);

/* Moves a view that lies in a further mapping to the same bytes in the first. */
void aliases_resolve(struct view *view);

#endif
