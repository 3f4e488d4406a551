/* cuGraphExecUpdate. Nodes are paired from the exit nodes backwards, in the order of their edges.
 */
#include "sim/driver/graph.h"

#include <stdlib.h>

struct pairing {
    struct node **partners; /* the executable graph's nodes, by the index of the new graph's */
    bool *is_taken;         /* by the index of the executable graph's */
    struct list paired;     /* the new graph's nodes, in the order of pairing */
};

static bool pair(struct pairing *pairing, struct node *new, struct node *old)
{
    if (pairing->partners[new->index] != NULL || pairing->is_taken[old->index]) {
        return pairing->partners[new->index] == old;
    }
    pairing->partners[new->index] = old;
    pairing->is_taken[old->index] = true;
    list_append(&pairing->paired, new);
    return true;
}

static CUgraphExecUpdateResultInfo changed_at(struct node *node, struct node *dependency)
{
    return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
                                         (CUgraphNode)node, (CUgraphNode)dependency};
}

static struct node *next_exit(const struct graph *graph, size_t *index)
{
    while (*index < graph->nodes.count) {
        struct node *node = graph->nodes.items[(*index)++];
        if (node->successors == 0) {
            return node;
        }
    }
    return NULL;
}

static CUgraphExecUpdateResultInfo pair_all(struct pairing *pairing, const struct graph *executable,
                                            const struct graph *graph)
{
    size_t old_index = 0;
    size_t new_index = 0;
    for (struct node *new = NULL; (new = next_exit(graph, &new_index)) != NULL;) {
        struct node *old = next_exit(executable, &old_index);
        if (old == NULL || !pair(pairing, new, old)) {
            return changed_at(new, NULL);
        }
    }
    for (size_t i = 0; i < pairing->paired.count; i++) {
        struct node *new = pairing->paired.items[i];
        const struct node *old = pairing->partners[new->index];
        if (new->after.count != old->after.count) {
            return changed_at(new, NULL);
        }
        for (size_t j = 0; j < new->after.count; j++) {
            if (!pair(pairing, new->after.items[j], old->after.items[j])) {
                return changed_at(new, new->after.items[j]);
            }
        }
        if (new->action->task.node_type != old->action->task.node_type) {
            return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED,
                                                 (CUgraphNode) new, NULL};
        }
    }
    bool is_whole = pairing->paired.count == graph->nodes.count;
    return is_whole ? (CUgraphExecUpdateResultInfo){0} : changed_at(NULL, NULL);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable_handle, CUgraph graph_handle,
                              CUgraphExecUpdateResultInfo *info)
{
    ENTER();
    const struct graph *executable = handle_find(executable_handle, HANDLE_GRAPH_EXEC);
    const struct graph *graph = handle_find(graph_handle, HANDLE_GRAPH);
    REQUIRE(info != NULL);
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    REQUIRE(executable != NULL && graph != NULL);
    size_t count = graph->nodes.count;
    struct pairing pairing = {.partners = sim_allocate(count * sizeof(struct node *)),
                              .is_taken = sim_allocate(count * sizeof(bool))};
    *info = count == executable->nodes.count ? pair_all(&pairing, executable, graph)
                                             : changed_at(NULL, NULL);
    bool fits = info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS;
    for (size_t i = 0; fits && i < count; i++) {
        const struct node *new = graph->nodes.items[i];
        action_release(pairing.partners[i]->action);
        pairing.partners[i]->action = action_retain(new->action);
    }
    free(pairing.partners);
    free(pairing.is_taken);
    list_clear(&pairing.paired);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}
