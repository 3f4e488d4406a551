/*
 * Ties each op of the backward pass to its forward op. Autograd's threads have no Python frames,
 * so the place where each node was made is kept under the node's sequence number.
 */
#ifndef GUARD_AUTOGRAD_H
#define GUARD_AUTOGRAD_H

#include <stdbool.h>

/* To be called on the thread that starts a backward pass, which other threads then run. */
void autograd_note_backward(void);

/* Whether any node has run, however its pass was started. */
bool autograd_has_run(void);

#endif
