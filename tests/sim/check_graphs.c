/* Graphs that are built, cloned, edited and updated. */
#include "tests/sim/fixture.h"

static CUfunction function;

/* to = from + 1. The result lasts until the next call. */
static const CUDA_KERNEL_NODE_PARAMS *increment(CUdeviceptr from, CUdeviceptr to)
{
    static CUdeviceptr addresses[2];
    static void *arguments[] = {&addresses[0], &addresses[1]};
    static CUDA_KERNEL_NODE_PARAMS kernel;
    addresses[0] = from;
    addresses[1] = to;
    kernel = (CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 1, 1, 1, .kernelParams = arguments};
    return &kernel;
}

struct pair {
    CUgraph graph;
    CUgraphNode first;
    CUgraphNode second;
    CUdeviceptr word;
    CUdeviceptr result;
};

/* Two increments, of which the one that runs first is added last. */
static struct pair new_pair(bool has_edge)
{
    struct pair pair = {.word = new_word(0), .result = new_word(0)};
    OK(cuGraphCreate(&pair.graph, 0));
    OK(cuGraphAddKernelNode(&pair.second, pair.graph, NULL, 0, increment(pair.word, pair.result)));
    OK(cuGraphAddKernelNode(&pair.first, pair.graph, NULL, 0, increment(pair.word, pair.word)));
    OK(cuGraphAddDependencies(pair.graph, &pair.first, &pair.second, NULL, has_edge));
    return pair;
}

static struct pair start_with_pair(const char *schedule)
{
    start(schedule);
    function = load_add_one();
    return new_pair(true);
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable = NULL;
    OK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

START_TEST(nodes_run_in_the_order_of_their_edges)
{
    struct pair pair = start_with_pair(SCHEDULES[_i]);
    CUgraphNode from[2];
    CUgraphNode to[2];
    size_t count = COUNT_OF(from);
    OK(cuGraphGetEdges(pair.graph, from, to, NULL, &count));
    ck_assert(count == 1 && from[0] == pair.first && to[0] == pair.second && from[1] == NULL);
    OK(cuGraphLaunch(instantiate(pair.graph), new_stream()));
    ck_assert_uint_eq(read_word(pair.result), 2);
}

START_TEST(a_repeated_edge_a_foreign_node_and_a_cycle_are_refused)
{
    struct pair pair = start_with_pair("lazy");
    struct pair other = new_pair(true);
    CUgraphExec executable = NULL;
    FAILS(cuGraphAddDependencies(pair.graph, &pair.first, &pair.second, NULL, 1),
          CUDA_ERROR_INVALID_VALUE);
    FAILS(cuGraphAddDependencies(pair.graph, &other.first, &pair.second, NULL, 1),
          CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphAddDependencies(pair.graph, &pair.second, &pair.first, NULL, 1));
    FAILS(cuGraphInstantiate(&executable, pair.graph, 0), CUDA_ERROR_INVALID_VALUE);
}

START_TEST(executables_and_clones_outlast_changes_to_their_graph)
{
    struct pair pair = start_with_pair("lazy");
    CUgraphExec executable = instantiate(pair.graph);
    CUgraph clone = NULL;
    CUstream stream = new_stream();
    OK(cuGraphClone(&clone, pair.graph));
    OK(cuGraphDestroyNode(pair.first));
    FAILS(cuGraphNodeSetEnabled(executable, pair.first, 0), CUDA_ERROR_INVALID_VALUE);
    FAILS(cuGraphNodeSetEnabled(instantiate(clone), pair.second, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphLaunch(instantiate(clone), stream));
    OK(cuGraphLaunch(instantiate(pair.graph), stream));
    ck_assert_uint_eq(read_word(pair.word), 2);
}

START_TEST(edits_and_updates_change_only_later_launches)
{
    struct pair pair = start_with_pair("lazy");
    struct pair other = new_pair(true);
    CUgraphExec executable = instantiate(pair.graph);
    CUstream stream = new_stream();
    CUgraphExecUpdateResultInfo info;
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecKernelNodeSetParams(executable, pair.second, increment(pair.word, pair.word)));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecUpdate(executable, other.graph, &info));
    OK(cuGraphLaunch(executable, stream));
    ck_assert_uint_eq(read_word(pair.result), 2);
    ck_assert_uint_eq(read_word(pair.word), 3);
    ck_assert_uint_eq(read_word(other.result), 2);
}

START_TEST(an_update_needs_the_same_topology)
{
    struct pair pair = start_with_pair("lazy");
    struct pair other = new_pair(false);
    CUgraphExec executable = instantiate(pair.graph);
    CUgraphExecUpdateResultInfo info;
    FAILS(cuGraphExecUpdate(executable, other.graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    ck_assert(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED &&
              info.errorNode == other.first);
    OK(cuGraphDestroyNode(other.first));
    FAILS(cuGraphExecUpdate(executable, other.graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    ck_assert(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && info.errorNode == NULL);
    OK(cuGraphLaunch(executable, new_stream()));
    ck_assert_uint_eq(read_word(pair.result), 2);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nodes_run_in_the_order_of_their_edges, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, a_repeated_edge_a_foreign_node_and_a_cycle_are_refused);
    tcase_add_test(tests, executables_and_clones_outlast_changes_to_their_graph);
    tcase_add_test(tests, edits_and_updates_change_only_later_launches);
    tcase_add_test(tests, an_update_needs_the_same_topology);
}
