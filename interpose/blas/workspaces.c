#include "interpose/blas/workspaces.h"

#include "common/base/heap.h"
#include "common/containers/table.h"

struct workspace {
    const void *data;
    size_t size;
};

static struct lock lock;
static struct table by_handle;

HOT_PATH void on_workspace_change(struct call *call, const void *handle, const void *data,
                                  size_t size)
{
    if (!call_has_succeeded(call)) {
        return;
    }
    lock_take_within(&lock, LOCK_FOR_EVER);
    struct workspace *workspace = table_get(&by_handle, (uintptr_t)handle);
    if (workspace == NULL && size > 0) {
        workspace = HEAP_NEW(struct workspace);
        table_put(&by_handle, (uintptr_t)handle, workspace);
    }
    if (workspace != NULL) {
        *workspace = (struct workspace){data, size};
    }
    lock_release(&lock);
}

/* Before the call: afterwards another thread may already have been given the same handle. */
void on_blas_handle_destroy(const void *handle)
{
    lock_take_within(&lock, LOCK_FOR_EVER);
    heap_free(table_remove(&by_handle, (uintptr_t)handle));
    lock_release(&lock);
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
    lock_take_within(&lock, LOCK_FOR_EVER);
    const struct workspace *workspace = table_get(&by_handle, (uintptr_t)handle);
    if (workspace != NULL) {
        add_workspace(op, workspace->data, workspace->size);
    }
    lock_release(&lock);
}
