/* Which node of the backward pass a thread is running, as PyTorch's hooks have noted it. */
#ifndef GUARD_BACKWARD_H
#define GUARD_BACKWARD_H

#include "common/model/scope.h"
#include "common/model/site.h"

enum {
    NO_GRAPH_TASK = -1
};

struct forward_op {
    const struct site *site; /* NULL when it is not known */
    const struct module *module;
    struct region region;
    uint32_t index;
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
    int (*graph_task_id)(void); /* or NULL */
};

/* NULL outside the backward pass. */
static inline const struct node *autograd_node_of(struct autograd_state *own)
{
    struct node *node = &own->node;
    /* A node that threw has left without saying so. */
    if (node->name != NULL && own->graph_task_id != NULL && own->graph_task_id() == NO_GRAPH_TASK) {
        *node = (struct node){0};
    }
    return node->name != NULL ? node : NULL;
}

#endif
