/*
 * Ties each op of the backward pass to its forward op. Autograd's threads have no Python frames,
 * so the place where each node was made is kept under the node's sequence number.
 */
#ifndef GUARD_AUTOGRAD_H
#define GUARD_AUTOGRAD_H

#include "common/model/scope.h"
#include "common/model/site.h"

struct forward_op {
    const struct site *site; /* NULL when it is not known */
    const struct module *module;
    struct region region;
};

struct node {
    const char *name;
    struct forward_op forward;
    struct region region;      /* around the forward op, or around the call to backward */
    const void *python_caller; /* the innermost frame when the node began to run, if any */
};

struct autograd_state {
    struct node node; /* that this thread is running; it has no name when there is none */
    struct forward_op last_run;
    const struct site *last_forward_site;
};

/* NULL outside the backward pass. */
const struct node *autograd_node_of(struct autograd_state *own);

/* To be called on the thread that starts a backward pass, which other threads then run. */
void autograd_note_backward(void);

#endif
