#include "report/text/described.h"

#include "common/base/heap.h"

void described_finding_free(struct described_finding *described)
{
    for (size_t i = 0; i < described->hop_count; i++) {
        heap_free(described->hops[i].tensors);
    }
    for (size_t i = 0; i < described->frame_count; i++) {
        heap_free(described->frames[i].tensors);
    }
    heap_free(described->frames);
    for (size_t i = 0; i < described->placement.op_count; i++) {
        heap_free(described->placement.ops[i].tensors);
    }
    heap_free(described->placement.ops);
    heap_free(described->placement.last_clean.tensors);
    heap_free(described->placement.first_bad.tensors);
}

const struct finding_access *chief_access_of(const struct finding *finding)
{
    if (finding->access_count == 0) {
        return NULL;
    }
    return &finding->accesses[is_order_finding(finding) && finding->access_count > 1 ? 1 : 0];
}

struct scope scope_of_finding(const struct finding *finding)
{
    const struct finding_access *chief = chief_access_of(finding);
    return chief != NULL ? chief->scope : (struct scope){0};
}
