/* Communicators, and the calls that a group collects. */
#ifndef SIM_NCCL_COMMUNICATOR_H
#define SIM_NCCL_COMMUNICATOR_H

#include "sim/nccl/segment.h"
#include "sim/nccl/strong_stream.h"
#include "sim/shared/host_code.h"

enum {
    MAX_CUSTOM_REDUCTIONS = 64
};

/* The factor of a PreMulSum. */
struct factor {
    bool is_set;
    ncclDataType_t type;
    const void *device_address; /* NULL when the value is held here */
    uint64_t bits;
};

struct ncclComm {
    atomic_uint users;      /* the program, and each call that is launching */
    atomic_uint references; /* one for all of those, and one for each exchange */
    struct segment *segment;
    int rank;
    int rank_count;
    int device;
    CUcontext context;
    bool is_blocking;
    uint64_t rounds[DERIVATION_COUNT];
    uint64_t growths;
    struct factor factors[MAX_CUSTOM_REDUCTIONS];

    struct strong_stream device_stream;
    CUevent scratch_event;

    atomic_bool is_busy; /* its own thread is finishing a call that returned ncclInProgress */
    atomic_bool is_aborted;
    atomic_bool is_revoked;
    _Atomic ncclResult_t error;
    bool is_exchanging; /* guarded by the driver's lock */
};

enum operation_kind {
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER,
    ALL_GATHER,
    BROADCAST,
    ALL_TO_ALL,
    GATHER,
    SCATTER,
    SEND,
    RECEIVE,
};

struct operation {
    enum operation_kind kind;
    const void *input;
    void *output;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t reduction;
    int root; /* or the peer */
    ncclComm_t comm;
    cudaStream_t stream;
    struct factor factor;
};

/* A communicator that is being made, from an id or by splitting or shrinking a parent. */
struct creation {
    ncclComm_t comm;
    ncclUniqueId id;
    ncclComm_t parent;
    ncclComm_t *split_result;
    enum derivation derivation;
    uint32_t excluded; /* a bit for each rank that a shrink leaves out */
    int color;
    int key;
    bool is_split_blocking;
};

/* errors.c */

/* Prints the message, keeps it for ncclGetLastError and returns the result. */
ncclResult_t fail(ncclResult_t result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
ncclResult_t from_cuda(CUresult result);

#define REQUIRE(condition)                                                         \
    do {                                                                           \
        if (!(condition)) {                                                        \
            return fail(ncclInvalidArgument, "%s needs %s", __func__, #condition); \
        }                                                                          \
    } while (0)

/* communicator.c */

/* Makes a communicator on the calling thread's device, or on the parent's if there is one. */
ncclResult_t comm_create(ncclComm_t parent, bool is_blocking, ncclComm_t *comm);
/* Fails if the communicator is NULL, busy or has failed. */
ncclResult_t comm_check(ncclComm_t comm);
/* Keeps the first error, and tells the other ranks not to wait for this one. */
void comm_set_error(ncclComm_t comm, ncclResult_t error);
/* Ends the communicator's unfinished work, and waits until its streams are past it. */
ncclResult_t comm_revoke(ncclComm_t comm);
/* The last user destroys the streams and events, so an abort is safe while another thread launches.
 */
void comm_stop_using(ncclComm_t comm);
void comm_release(ncclComm_t comm);

/* creation.c. Works through all of them together, so that one thread can hold several ranks. */
ncclResult_t creations_run(const struct list *creations);

/* group.c. Outside a group, a call is a group of its own. */
ncclResult_t group_add_operation(const struct operation *operation);
ncclResult_t group_add_creation(const struct creation *creation);
/* A failed call spoils the group it is in. Returns the result. */
ncclResult_t group_note(ncclResult_t result);

/* launch.c. The streams are those that the operations name, each once. */
CUresult launch_operations(ncclComm_t comm, const struct list *operations,
                           const struct list *streams);

/* exchange.c. What one kernel does; a captured one does it at each replay. */
struct exchange *exchange_create(ncclComm_t comm, const struct list *operations);
void exchange_retain(struct exchange *exchange);
void exchange_release(struct exchange *exchange);
/* CUDA_ERROR_NOT_READY while it waits for a peer. */
CUresult exchange_step(struct exchange *exchange, const struct device_memory *memory);
bool exchange_is_awaited(const struct exchange *exchange);
/* Whether this rank reads the input, or writes the output. */
bool operation_has_input(const struct operation *operation);
bool operation_has_output(const struct operation *operation);

/* fault.c. Called once for each output, under the driver's lock. */
bool fault_strikes_output(void);

/* reduce.c */
size_t element_size(ncclDataType_t type);
void multiply_elements(ncclDataType_t type, void *elements, size_t count, const void *factor);
/* The parts are those of each rank, in order. A custom reduction is a sum. */
void reduce_elements(const struct operation *operation, const void *const *parts, void *result);

#endif
