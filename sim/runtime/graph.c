/* Graphs: building, instantiating, launching and updating them. */
#include "sim/runtime/runtime.h"

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    FORWARD(cuGraphInstantiateWithFlags(executable, graph, flags));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags)
{
    FORWARD(cuGraphInstantiateWithFlags(executable, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    FORWARD(cuGraphLaunch(executable, stream));
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    FORWARD(cuGraphGetNodes(graph, nodes, count));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    FORWARD(cuGraphDestroy(graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    FORWARD(cuGraphExecDestroy(executable));
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    FORWARD(cuGraphCreate(graph, flags));
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t original)
{
    FORWARD(cuGraphClone(clone, original));
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    FORWARD(cuGraphNodeGetType(node, (CUgraphNodeType *)type));
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node)
{
    FORWARD(cuGraphDestroyNode(node));
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node,
                                    unsigned is_enabled)
{
    FORWARD(cuGraphNodeSetEnabled(executable, node, is_enabled));
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *result)
{
    FORWARD(cuGraphExecUpdate(executable, graph, (CUgraphExecUpdateResultInfo *)result));
}

static cudaError_t translate(const struct cudaKernelNodeParams *given,
                             CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (given == NULL) {
        return cudaErrorInvalidValue;
    }
    *kernel = (CUDA_KERNEL_NODE_PARAMS){
        .gridDimX = given->gridDim.x,
        .gridDimY = given->gridDim.y,
        .gridDimZ = given->gridDim.z,
        .blockDimX = given->blockDim.x,
        .blockDimY = given->blockDim.y,
        .blockDimZ = given->blockDim.z,
        .sharedMemBytes = given->sharedMemBytes,
        .kernelParams = given->kernelParams,
        .extra = given->extra,
    };
    return find_function(given->func, &kernel->func);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    CHECK(translate(given, &kernel));
    FORWARD(cuGraphAddKernelNode(node, graph, dependencies, count, &kernel));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    CHECK(translate(given, &kernel));
    FORWARD(cuGraphKernelNodeSetParams(node, &kernel));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    CHECK(translate(given, &kernel));
    FORWARD(cuGraphExecKernelNodeSetParams(executable, node, &kernel));
}
