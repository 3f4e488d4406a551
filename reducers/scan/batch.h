/* Packs views into the parameter of one launch, and shares the grid among them. No CUDA call. */
#ifndef GUARD_SCAN_BATCH_H
#define GUARD_SCAN_BATCH_H

#include "common/model/dtype.h"
#include "common/model/view.h"
#include "reducers/scan/job.h"

/* A slot and the sequence word that will mark it as filled. Each slot counts for itself. */
struct scan_ticket {
    uint32_t slot;
    uint32_t sequence;
};

/* The view's runs must hold whole elements. */
struct scan_request {
    const struct view *view;
    enum dtype dtype;
    struct scan_ticket ticket;
};

struct scan_grid {
    unsigned blocks;
    unsigned threads;
};

/* A batch has room for SCAN_MANY_ENTRIES. */
static inline size_t batch_entries_for(const struct view *view)
{
    return 1 + view->rank;
}

void scan_describe(const struct scan_request *request, struct scan_job *job,
                   union scan_entry *axes);
struct scan_grid scan_grid_for(uint64_t bytes, unsigned max_blocks);

/* Returns how many entries the requests took. */
size_t batch_fill(struct scan_many *batch, const struct scan_request *requests, size_t count);
struct scan_grid batch_share_blocks(struct scan_many *batch, const struct scan_request *requests,
                                    unsigned max_blocks);

#endif
