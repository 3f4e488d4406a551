/* The workspaces that a job lends to cuBLAS, which has no call to ask for them. */
#ifndef GUARD_WORKSPACES_H
#define GUARD_WORKSPACES_H

#include "interpose/call/call.h"

/* A size of 0 stands for the library's own pool, which each change of stream goes back to. */
void on_workspace_change(struct call *call, const void *handle, const void *data, size_t size);
void on_blas_handle_destroy(const void *handle);

void add_workspace(struct op *op, const void *workspace, size_t size);
void add_workspace_of_handle(struct op *op, const void *handle);

#endif
