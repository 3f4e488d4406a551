#include "common/results/summary.h"

#include "common/base/heap.h"

struct op_summary *summary_create(size_t tensor_capacity)
{
    struct op_summary *summary =
        heap_allocate(sizeof(*summary) + tensor_capacity * sizeof(summary->tensors[0]));
    summary->references = 1;
    return summary;
}

struct op_summary *summary_hold(struct op_summary *summary)
{
    summary->references++;
    return summary;
}

void summary_release(struct op_summary *summary)
{
    if (summary != NULL && --summary->references == 0) {
        heap_free(summary);
    }
}

size_t summary_that_wrote(const struct tensor_summary *tensor, struct op_summary *const *ops,
                          size_t count)
{
    size_t place = 0;
    while (place < count && (tensor->writer == 0 || ops[place]->index != tensor->writer)) {
        place++;
    }
    return place;
}
