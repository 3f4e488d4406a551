#include "interpose/blas/workspaces.h"

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "interpose/call/lifecycle.h"

struct workspace {
    const void *data;
    size_t size;
};

static struct table by_handle;

static void change_workspace(struct call *call)
{
    reducers_lock();
    struct workspace *workspace = table_get(&by_handle, call->subject);
    if (workspace == NULL && call->amount > 0) {
        workspace = HEAP_NEW(struct workspace);
        table_put(&by_handle, call->subject, workspace);
    }
    if (workspace != NULL) {
        *workspace = (struct workspace){call->result, call->amount};
    }
    reducers_unlock();
}

void on_workspace_change(struct call *call, const void *handle, const void *workspace, size_t size)
{
    call->subject = (uintptr_t)handle;
    call->result = workspace;
    call->amount = size;
    call->finish = change_workspace;
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_blas_handle_destroy(const void *handle)
{
    reducers_lock();
    heap_free(table_remove(&by_handle, (uintptr_t)handle));
    reducers_unlock();
}

void add_workspace(struct op *op, const void *workspace, size_t size)
{
    if (workspace != NULL) {
        op_add(op, (struct access){
                       .view = view_of_bytes((uintptr_t)workspace, size),
                       .dtype = DTYPE_OTHER,
                       .direction = WRITES,
                       .certainty = CERTAINTY_SCRATCH,
                   });
    }
}

void add_workspace_of_handle(struct op *op, const void *handle)
{
    reducers_lock();
    const struct workspace *workspace = table_get(&by_handle, (uintptr_t)handle);
    if (workspace != NULL) {
        add_workspace(op, workspace->data, workspace->size);
    }
    reducers_unlock();
}
