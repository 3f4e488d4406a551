/* NCCL between real processes: the test is rank 0, and its children are the others. */
#include "tests/sim/fixture.h"

#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RANKS = 3,
    QUEUE_DEPTH = 4,
    PAUSE_MICROSECONDS = 100000,
    LARGE_COUNT = 200000, /* several times what a channel holds */
};

static int rank;
static ncclComm_t comm;
static CUstream stream;
static ncclUniqueId id;
/* Shared by all ranks. */
static volatile uint32_t *flag;

static void fork_ranks(int count)
{
    setenv("SIM_GPUS", "4", 1);
    flag = mmap(NULL, sizeof *flag, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    OK(ncclGetUniqueId(&id));
    for (int other = 1; other < count && rank == 0; other++) {
        rank = fork() == 0 ? other : 0;
    }
}

static void begin(int count, const char *schedule)
{
    fork_ranks(count);
    start_on(rank, schedule);
    stream = new_stream();
    OK(ncclCommInitRank(&comm, count, id, rank));
}

static void end(void)
{
    int status = 0;
    OK(ncclCommDestroy(comm));
    if (rank != 0) {
        _exit(EXIT_SUCCESS);
    }
    while (wait(&status) > 0) {
        ck_assert_int_eq(status, 0);
    }
}

static ncclResult_t settled_state(void)
{
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress) {
        OK(ncclCommGetAsyncError(comm, &state));
    }
    return state;
}

/* Rank r holds 10 r + 1, 10 r + 2, 10 r + 3. */
static void *new_input(void)
{
    int values[RANKS] = {10 * rank + 1, 10 * rank + 2, 10 * rank + 3};
    return (void *)upload(values, sizeof values);
}

#define EXPECT_INTS(address, ...) \
    expect_ints(address, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

static void expect_ints(const void *address, const int *expected, size_t size)
{
    int values[RANKS] = {0};
    download(values, (CUdeviceptr)address, size);
    for (size_t i = 0; i < size / sizeof *values; i++) {
        ck_assert_int_eq(values[i], expected[i]);
    }
}

START_TEST(every_collective_moves_the_right_data)
{
    begin(RANKS, SCHEDULES[_i]);
    void *in = new_input();
    void *out = new_input();
    OK(ncclAllReduce(in, out, RANKS, ncclInt32, ncclSum, comm, stream));
    EXPECT_INTS(out, 33, 36, 39);
    OK(ncclAllReduce(in, out, RANKS, ncclInt32, ncclAvg, comm, stream));
    EXPECT_INTS(out, 11, 12, 13);
    OK(ncclReduceScatter(in, out, 1, ncclInt32, ncclMax, comm, stream));
    EXPECT_INTS(out, 21 + rank);
    OK(ncclAllGather(in, out, 1, ncclInt32, comm, stream));
    EXPECT_INTS(out, 1, 11, 21);
    OK(ncclAlltoAll(in, out, 1, ncclInt32, comm, stream));
    EXPECT_INTS(out, 1 + rank, 11 + rank, 21 + rank);
    OK(ncclScatter(rank == 2 ? in : NULL, out, 1, ncclInt32, 2, comm, stream));
    EXPECT_INTS(out, 21 + rank);
    OK(ncclBroadcast(in, out, RANKS, ncclInt32, 1, comm, stream));
    EXPECT_INTS(out, 11, 12, 13);
    OK(ncclGather(in, out, 1, ncclInt32, 0, comm, stream));
    EXPECT_INTS(out, rank == 0 ? 1 : 11, rank == 0 ? 11 : 12);
    OK(ncclReduce(in, in, 1, ncclInt32, ncclProd, 1, comm, stream));
    EXPECT_INTS(in, rank == 1 ? 1 * 11 * 21 : 10 * rank + 1);
    end();
}

START_TEST(a_large_scaled_sum_streams_through)
{
    static float values[LARGE_COUNT];
    float factor = 0.5F;
    ncclRedOp_t scaled_sum;
    begin(2, "lazy");
    for (int i = 0; i < LARGE_COUNT; i++) {
        values[i] = (float)(i * (1 + 2 * rank));
    }
    void *buffer = (void *)upload(values, sizeof values);
    OK(ncclRedOpCreatePreMulSum(&scaled_sum, &factor, ncclFloat, ncclScalarHostImmediate, comm));
    OK(ncclAllReduce(buffer, buffer, LARGE_COUNT, ncclFloat, scaled_sum, comm, stream));
    OK(ncclRedOpDestroy(scaled_sum, comm));
    download(values, (CUdeviceptr)buffer, sizeof values);
    int wrong = 0;
    for (int i = 0; i < LARGE_COUNT; i++) {
        wrong += values[i] != (float)(2 * i);
    }
    ck_assert_int_eq(wrong, 0);
    end();
}

START_TEST(a_group_joins_its_streams)
{
    begin(RANKS, "lazy");
    CUstream other = new_stream();
    CUdeviceptr out = new_word(0);
    CUdeviceptr in = new_word(0);
    int previous = (rank + RANKS - 1) % RANKS;
    OK(cuMemsetD32Async(in, 1 + rank, 1, other));
    OK(ncclGroupStart());
    OK(ncclRecv((void *)out, 1, ncclInt32, previous, comm, stream));
    OK(ncclSend((void *)in, 1, ncclInt32, (rank + 1) % RANKS, comm, other));
    OK(ncclGroupEnd());
    OK(cuMemcpyDtoDAsync(in, out, sizeof(uint32_t), other));
    ck_assert_uint_eq(read_word(in), 1 + previous);
    end();
}

START_TEST(a_lazy_rank_serves_a_waiting_peer_and_loses_its_race)
{
    begin(2, "lazy");
    CUdeviceptr word = new_word(1);
    CUdeviceptr sum = new_word(0);
    OK(cuMemsetD32Async(word, 100, 1, new_stream()));
    OK(ncclAllReduce((void *)word, (void *)sum, 1, ncclInt32, ncclSum, comm, stream));
    if (rank == 0) {
        OK(cuStreamSynchronize(stream));
        *flag = 1;
    }
    ck_assert(becomes(flag, 1));
    ck_assert_uint_eq(read_word(sum), 2);
    end();
}

START_TEST(a_blocked_collective_holds_up_only_its_stream)
{
    begin(2, SCHEDULES[_i]);
    CUdeviceptr word = new_word(1);
    CUstream other = new_stream();
    ck_assert(rank == 0 || becomes(flag, 1));
    OK(ncclAllReduce((void *)word, (void *)word, 1, ncclInt32, ncclSum, comm, stream));
    if (rank == 0) {
        for (int poll = 0; poll < 100; poll++) {
            FAILS(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
        }
        OK(cuMemHostRegister((void *)flag, sizeof *flag, 0));
        OK(cuStreamWriteValue32(other, (CUdeviceptr)flag, 1, 0));
        OK(cuStreamSynchronize(other));
    }
    ck_assert_uint_eq(read_word(word), 2);
    end();
}

START_TEST(a_non_blocking_communicator_reports_progress)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    fork_ranks(2);
    start_on(rank, "lazy");
    FAILS(ncclCommInitRankConfig(&comm, 2, id, rank, &config), ncclInProgress);
    OK(settled_state());
    void *buffer = new_input();
    FAILS(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, new_stream()), ncclInProgress);
    OK(settled_state());
    EXPECT_INTS(buffer, 12);
    end();
}

START_TEST(a_split_orders_by_key)
{
    ncclComm_t part = NULL;
    int part_rank = -1;
    begin(RANKS, "lazy");
    OK(ncclCommSplit(comm, rank == 1 ? NCCL_SPLIT_NOCOLOR : 5, -rank, &part, NULL));
    if (rank == 1) {
        ck_assert_ptr_null(part);
    } else {
        void *out = new_input();
        OK(ncclCommUserRank(part, &part_rank));
        ck_assert_int_eq(part_rank, rank == 0);
        OK(ncclAllGather(new_input(), out, 1, ncclInt32, part, stream));
        EXPECT_INTS(out, 21, 1);
    }
    OK(ncclCommDestroy(part));
    end();
}

START_TEST(a_captured_collective_replays_and_a_simulated_one_never_runs)
{
    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    begin(2, "lazy");
    void *word = (void *)new_word(1);
    OK(ncclGroupStart());
    OK(ncclAllReduce(word, word, 1, ncclInt32, ncclSum, comm, stream));
    OK(ncclGroupSimulateEnd(&info));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(ncclAllReduce(word, word, 1, ncclInt32, ncclSum, comm, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphLaunch(executable, stream));
    EXPECT_INTS(word, 4);
    end();
}

START_TEST(one_thread_drives_two_gpus)
{
    ncclComm_t comms[2];
    void *words[2];
    setenv("SIM_GPUS", "2", 1);
    start(SCHEDULES[_i]);
    OK(ncclCommInitAll(comms, 2, NULL));
    OK(ncclGroupStart());
    for (int device = 0; device < 2; device++) {
        start_on(device, SCHEDULES[_i]);
        words[device] = (void *)new_word(3 + device);
        OK(ncclAllReduce(words[device], words[device], 1, ncclInt32, ncclSum, comms[device], NULL));
    }
    OK(ncclGroupEnd());
    EXPECT_INTS(words[1], 7);
}

START_TEST(two_ranks_on_one_gpu_are_refused)
{
    watch_stderr();
    fork_ranks(2);
    start("lazy");
    FAILS(ncclCommInitRank(&comm, 2, id, rank), ncclInvalidUsage);
    end();
}

START_TEST(ranks_with_host_ids_of_their_own_share_a_gpu)
{
    fork_ranks(2);
    setenv("NCCL_HOSTID", rank == 0 ? "one" : "another", 1);
    start("lazy");
    OK(ncclCommInitRank(&comm, 2, id, rank));
    stream = new_stream();
    void *buffer = new_input();
    OK(ncclAllReduce(buffer, buffer, 2, ncclInt32, ncclSum, comm, stream));
    OK(cuStreamSynchronize(stream));
    EXPECT_INTS(buffer, 12, 14);
    end();
}

START_TEST(ranks_that_disagree_get_an_error)
{
    watch_stderr();
    begin(2, "lazy");
    void *buffer = new_input();
    OK(ncclAllReduce(buffer, buffer, 1 + rank, ncclInt32, ncclSum, comm, stream));
    OK(cuStreamSynchronize(stream));
    FAILS(settled_state(), ncclInvalidUsage);
    end();
}

START_TEST(a_killed_peer_is_an_error_and_not_a_hang)
{
    watch_stderr();
    begin(2, SCHEDULES[_i]);
    if (rank == 1) {
        raise(SIGKILL);
    }
    void *buffer = new_input();
    OK(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, stream));
    OK(cuStreamSynchronize(stream));
    FAILS(settled_state(), ncclRemoteError);
    OK(ncclCommAbort(comm));
}

START_TEST(abort_frees_a_blocked_stream)
{
    begin(2, "eager");
    if (rank == 0) {
        void *buffer = new_input();
        OK(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, stream));
        OK(ncclCommAbort(comm));
        OK(cuStreamSynchronize(stream));
        comm = NULL;
        *flag = 1;
    }
    ck_assert(becomes(flag, 1));
    end();
}

/* Each rank sums on both communicators, its own first. Returns the second one's stream. */
static CUstream cross_collectives(ncclComm_t *comms, CUdeviceptr *words, bool has_kernel_between)
{
    CUstream streams[] = {stream, new_stream()};
    comms[0] = comm;
    OK(ncclCommSplit(comm, 0, rank, &comms[1], NULL));
    words[0] = new_word(1);
    words[1] = new_word(10);
    for (int turn = 0; turn < 2; turn++) {
        int which = rank ^ turn;
        void *word = (void *)words[which];
        OK(ncclAllReduce(word, word, 1, ncclInt32, ncclSum, comms[which], streams[turn]));
        if (turn == 0 && has_kernel_between) {
            OK(add_one(load_add_one(), words[which], words[which], streams[turn]));
        }
    }
    return streams[1];
}

START_TEST(crossed_collectives_overlap_in_one_queue)
{
    ncclComm_t comms[2];
    CUdeviceptr words[2];
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    begin(2, SCHEDULES[_i]);
    cross_collectives(comms, words, false);
    ck_assert(read_word(words[0]) == 2 && read_word(words[1]) == 20);
    end();
}

START_TEST(a_kernel_between_crossed_collectives_is_harmless_in_many_queues)
{
    ncclComm_t comms[2];
    CUdeviceptr words[2];
    begin(2, SCHEDULES[_i]);
    cross_collectives(comms, words, true);
    ck_assert_uint_eq(read_word(words[0]) + read_word(words[1]), 23);
    end();
}

START_TEST(a_kernel_between_crossed_collectives_stalls_one_queue)
{
    ncclComm_t comms[2];
    CUdeviceptr words[2];
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    begin(2, "lazy");
    int messages = watch_stderr();
    CUstream second = cross_collectives(comms, words, true);
    while (*text_of(messages) == '\0') {
        FAILS(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
        usleep(PAUSE_MICROSECONDS);
    }
    ck_assert_ptr_nonnull(strstr(text_of(messages), "is held up by add_one"));
    __atomic_add_fetch(flag, 1, __ATOMIC_SEQ_CST);
    ck_assert(becomes(flag, 2));
    OK(ncclCommAbort(comms[0]));
    OK(ncclCommAbort(comms[1]));
    OK(cuCtxSynchronize());
    comm = NULL;
    end();
}

static volatile uint32_t launched;

static void *abort_once_the_queue_is_full(void *unused)
{
    ck_assert(becomes(&launched, QUEUE_DEPTH + 1));
    usleep(PAUSE_MICROSECONDS);
    ck_assert_uint_eq(launched, QUEUE_DEPTH + 1);
    OK(settled_state());
    OK(ncclCommAbort(comm));
    return unused;
}

START_TEST(abort_frees_a_thread_that_a_full_queue_blocks)
{
    setenv("SIM_QUEUE_DEPTH", "4", 1);
    begin(2, SCHEDULES[_i]);
    if (rank == 0) {
        pthread_t watchdog;
        void *buffer = new_input();
        OK(pthread_create(&watchdog, NULL, abort_once_the_queue_is_full, NULL));
        /* One runs, four wait, and the last blocks. */
        for (; launched < QUEUE_DEPTH + 2; launched++) {
            OK(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, stream));
        }
        OK(pthread_join(watchdog, NULL));
        OK(cuStreamSynchronize(stream));
        comm = NULL;
        *flag = 1;
    }
    ck_assert(becomes(flag, 1));
    end();
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_collective_moves_the_right_data, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, a_large_scaled_sum_streams_through);
    tcase_add_test(tests, a_group_joins_its_streams);
    tcase_add_test(tests, a_lazy_rank_serves_a_waiting_peer_and_loses_its_race);
    tcase_add_loop_test(tests, a_blocked_collective_holds_up_only_its_stream, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, a_non_blocking_communicator_reports_progress);
    tcase_add_test(tests, a_split_orders_by_key);
    tcase_add_test(tests, a_captured_collective_replays_and_a_simulated_one_never_runs);
    tcase_add_loop_test(tests, one_thread_drives_two_gpus, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, two_ranks_on_one_gpu_are_refused);
    tcase_add_test(tests, ranks_with_host_ids_of_their_own_share_a_gpu);
    tcase_add_test(tests, ranks_that_disagree_get_an_error);
    tcase_add_loop_test(tests, a_killed_peer_is_an_error_and_not_a_hang, 0, SCHEDULE_COUNT);
    tcase_add_test(tests, abort_frees_a_blocked_stream);
    tcase_add_loop_test(tests, crossed_collectives_overlap_in_one_queue, 0, SCHEDULE_COUNT);
    tcase_add_loop_test(tests, a_kernel_between_crossed_collectives_is_harmless_in_many_queues, 0,
                        SCHEDULE_COUNT);
    tcase_add_test(tests, a_kernel_between_crossed_collectives_stalls_one_queue);
    tcase_add_loop_test(tests, abort_frees_a_thread_that_a_full_queue_blocks, 0, SCHEDULE_COUNT);
}
