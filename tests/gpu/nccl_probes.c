/* The order check takes it that a communicator runs its operations in turn, across streams too. */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/support.h"
#include "tests/gpu/device.h"

enum {
    GROUP_MEMBERS = 400,
    COUNT = BUFFER_BYTES / sizeof(float)
};

enum turn {
    FIRST,
    SECOND,
    TURN_COUNT
};

/* Each is a process, since only those can share a GPU. */
struct rank {
    int number;
    int count;
    ncclComm_t communicator;
    CUstream streams[TURN_COUNT];
    CUdeviceptr sent;
    CUdeviceptr received[TURN_COUNT];
};

static int number_in(const char *variable, int otherwise)
{
    const char *value = getenv(variable);
    return value != NULL ? (int)strtol(value, NULL, DECIMAL) : otherwise;
}

/* From the first of two ranks to the second, through the named pipe in ID_PIPE. */
static void pass_on(ncclUniqueId *id, bool is_sender)
{
    const char *path = getenv("ID_PIPE");
    FILE *pipe = path != NULL ? fopen(path, is_sender ? "we" : "re") : NULL;
    REQUIRE(pipe != NULL, "ID_PIPE names no pipe");
    size_t passed = is_sender ? fwrite(id, sizeof(*id), 1, pipe) : fread(id, sizeof(*id), 1, pipe);
    REQUIRE(fclose(pipe) == 0 && passed == 1, "the id was not passed on");
}

static struct rank set_up(void)
{
    struct rank rank = {.number = number_in("RANK", 0), .count = number_in("WORLD_SIZE", 1)};
    start_device(number_in("LOCAL_RANK", 0));
    rank.sent = new_buffer(0);
    for (enum turn turn = FIRST; turn < TURN_COUNT; turn++) {
        rank.streams[turn] = new_stream();
        rank.received[turn] = new_buffer(0);
    }
    ncclUniqueId id;
    if (rank.number == 0) {
        OK(ncclGetUniqueId(&id));
    }
    if (rank.count > 1) {
        pass_on(&id, rank.number == 0);
    }
    OK(ncclCommInitRank(&rank.communicator, rank.count, id, rank.number));
    return rank;
}

/* A lone rank sends to itself, since NCCL may turn its collectives into plain copies. */
static void communicate(const struct rank *rank, enum turn turn)
{
    const void *sent = (const void *)rank->sent;
    void *received = (void *)rank->received[turn];
    CUstream stream = rank->streams[turn];
    OK(ncclGroupStart());
    if (rank->count == 1) {
        OK(ncclSend(sent, COUNT, ncclFloat, 0, rank->communicator, stream));
        OK(ncclRecv(received, COUNT, ncclFloat, 0, rank->communicator, stream));
    } else {
        OK(ncclAllReduce(sent, received, COUNT, ncclFloat, ncclSum, rank->communicator, stream));
    }
    OK(ncclGroupEnd());
}

/* Every rank holds its first stream up, or the second could be waiting only for a peer. */
static void a_communicator_keeps_its_order_across_streams(void)
{
    struct rank rank = set_up();
    /* The first operations connect and load code, which would wait for the gate by itself. */
    for (enum turn turn = FIRST; turn < TURN_COUNT; turn++) {
        communicate(&rank, turn);
        OK(cuStreamSynchronize(rank.streams[turn]));
    }
    struct gate *gate = close_gate(rank.streams[FIRST], SHORT_HOLD_MILLISECONDS);
    communicate(&rank, FIRST);
    communicate(&rank, SECOND);
    OK(cuStreamSynchronize(rank.streams[SECOND]));
    bool has_waited = gate_is_open(gate);
    OK(cuStreamSynchronize(rank.streams[FIRST]));
    OK(ncclCommDestroy(rank.communicator));
    REQUIRE(has_waited, "the second operation overtook the first");

    int version = 0;
    OK(ncclGetVersion(&version));
    printf("NCCL version %d\n", version);
}

/* For the guard to count its launches. The members take the two streams in turn. */
static void a_large_group(void)
{
    struct rank rank = set_up();
    OK(ncclGroupStart());
    for (size_t i = 0; i < GROUP_MEMBERS; i++) {
        float *element = (float *)rank.sent + i;
        OK(ncclAllReduce(element, element, 1, ncclFloat, ncclSum, rank.communicator,
                         rank.streams[i % TURN_COUNT]));
    }
    OK(ncclGroupEnd());
    OK(cuCtxSynchronize());
    OK(ncclCommDestroy(rank.communicator));
}

const struct probe PROBES[] = {
    PROBE(a_large_group),
    PROBE(a_communicator_keeps_its_order_across_streams),
    {NULL, NULL},
};
