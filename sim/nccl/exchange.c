/*
 * Running operations. Inputs are read when the kernel starts and outputs written when it ends. In
 * between, every rank sends every rank a message, empty if it has no data for it, whose header
 * shows whether they agree on the call.
 */
#include "sim/nccl/communicator.h"

#include <stdlib.h>
#include <string.h>

static const double LIVENESS_CHECK_SECONDS = 0.05;

struct pattern {
    const char *name;
    bool only_root_sends;
    bool only_root_receives;
    bool sends_slices; /* each receiver gets its own part of the input */
    bool reduces;
    bool places_by_rank; /* each sender fills its own part of the output */
};

static const struct pattern patterns[] = {
    [ALL_REDUCE] = {"ncclAllReduce", .reduces = true},
    [REDUCE] = {"ncclReduce", .only_root_receives = true, .reduces = true},
    [REDUCE_SCATTER] = {"ncclReduceScatter", .sends_slices = true, .reduces = true},
    [ALL_GATHER] = {"ncclAllGather", .places_by_rank = true},
    [BROADCAST] = {"ncclBroadcast", .only_root_sends = true},
    [ALL_TO_ALL] = {"ncclAlltoAll", .sends_slices = true, .places_by_rank = true},
    [GATHER] = {"ncclGather", .only_root_receives = true, .places_by_rank = true},
    [SCATTER] = {"ncclScatter", .only_root_sends = true, .sends_slices = true},
    [SEND] = {.name = "ncclSend"},
    [RECEIVE] = {.name = "ncclRecv"},
};

struct header {
    uint64_t count;
    uint32_t kind;
    uint32_t type;
    uint32_t root;
    uint32_t reduction;
};

struct message {
    const struct operation *operation;
    int peer;
    bool is_outgoing;
    struct channel *channel;
    size_t size; /* of the header and the payload */
    size_t moved;
    struct header header;
    unsigned char payload[];
};

_Static_assert(offsetof(struct message, payload) ==
                   offsetof(struct message, header) + sizeof(struct header),
               "they travel as one run of bytes");

struct exchange {
    ncclComm_t comm;
    atomic_uint references;
    const struct device_memory *memory;
    struct list messages; /* while it runs */
    double last_liveness_check;
    size_t operation_count;
    struct operation operations[];
};

static bool is_point_to_point(const struct operation *operation)
{
    return operation->kind == SEND || operation->kind == RECEIVE;
}

static bool carries_data(const struct operation *operation, int from, int to)
{
    const struct pattern *pattern = &patterns[operation->kind];
    return (!pattern->only_root_sends || from == operation->root) &&
           (!pattern->only_root_receives || to == operation->root);
}

bool operation_has_input(const struct operation *operation)
{
    return operation->kind != RECEIVE &&
           carries_data(operation, operation->comm->rank, operation->root);
}

bool operation_has_output(const struct operation *operation)
{
    return operation->kind != SEND &&
           carries_data(operation, operation->root, operation->comm->rank);
}

static struct header header_of(const struct operation *operation)
{
    if (is_point_to_point(operation)) {
        /* Only the size has to match. */
        return (struct header){.count = operation->count * element_size(operation->type),
                               .kind = SEND};
    }
    ncclRedOp_t reduction = operation->factor.is_set ? ncclNumOps : operation->reduction;
    return (struct header){operation->count, operation->kind, operation->type,
                           (uint32_t)operation->root, reduction};
}

static size_t payload_size(const struct message *message)
{
    return message->size - sizeof message->header;
}

static CUresult fill_payload(const struct exchange *exchange, struct message *message)
{
    const struct operation *operation = message->operation;
    const struct factor *factor = &operation->factor;
    size_t size = payload_size(message);
    size_t offset = patterns[operation->kind].sends_slices ? (size_t)message->peer * size : 0;
    const void *input =
        exchange->memory->resolve((CUdeviceptr)operation->input + offset, size, false);
    const void *scalar = &factor->bits;
    if (factor->device_address != NULL) {
        scalar = exchange->memory->resolve((CUdeviceptr)factor->device_address,
                                           element_size(factor->type), false);
    }
    if (input == NULL || scalar == NULL) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    memcpy(message->payload, input, size);
    if (factor->is_set) {
        multiply_elements(operation->type, message->payload, operation->count, scalar);
    }
    return CUDA_SUCCESS;
}

static CUresult add_message(struct exchange *exchange, const struct operation *operation, int peer,
                            bool is_outgoing)
{
    int from = is_outgoing ? exchange->comm->rank : peer;
    int to = is_outgoing ? peer : exchange->comm->rank;
    enum lane lane = is_point_to_point(operation) ? LANE_POINT_TO_POINT : LANE_COLLECTIVE;
    size_t size =
        carries_data(operation, from, to) ? operation->count * element_size(operation->type) : 0;
    struct message *message = sim_allocate(sizeof *message + size);
    message->operation = operation;
    message->peer = peer;
    message->is_outgoing = is_outgoing;
    message->channel = &exchange->comm->segment->channels[lane][from][to];
    message->size = sizeof message->header + size;
    message->header = header_of(operation);
    list_append(&exchange->messages, message);
    ++*(is_outgoing ? &message->channel->sends_begun : &message->channel->receives_begun);
    return is_outgoing && size > 0 ? fill_payload(exchange, message) : CUDA_SUCCESS;
}

static CUresult begin(struct exchange *exchange)
{
    exchange->last_liveness_check = sim_seconds();
    for (size_t i = 0; i < exchange->operation_count; i++) {
        const struct operation *operation = &exchange->operations[i];
        if (is_point_to_point(operation)) {
            TRY(add_message(exchange, operation, operation->root, operation->kind == SEND));
            continue;
        }
        for (int peer = 0; peer < exchange->comm->rank_count; peer++) {
            TRY(add_message(exchange, operation, peer, true));
            TRY(add_message(exchange, operation, peer, false));
        }
    }
    return CUDA_SUCCESS;
}

static void move_bytes(struct message *message)
{
    unsigned char *bytes = (unsigned char *)message + offsetof(struct message, header);
    size_t length = 1;
    while (message->moved < message->size && length > 0) {
        size_t rest = message->size - message->moved;
        length = message->is_outgoing
                     ? channel_write(message->channel, bytes + message->moved, rest)
                     : channel_read(message->channel, bytes + message->moved, rest);
        message->moved += length;
    }
}

static ncclResult_t check_header(const struct message *message)
{
    struct header mine = header_of(message->operation);
    const struct header *theirs = &message->header;
    if (message->moved < sizeof mine || memcmp(&mine, theirs, sizeof mine) == 0) {
        return ncclSuccess;
    }
    return fail(ncclInvalidUsage,
                "rank %d is in %s (count %llu, type %u, root %u) and rank %d in %s (count %llu, "
                "type %u, root %u)",
                message->operation->comm->rank, patterns[message->operation->kind].name,
                (unsigned long long)mine.count, mine.type, mine.root, message->peer,
                patterns[theirs->kind].name, (unsigned long long)theirs->count, theirs->type,
                theirs->root);
}

/* Returns ncclInProgress while some message is incomplete. */
static ncclResult_t move_messages(struct exchange *exchange)
{
    ncclComm_t comm = exchange->comm;
    bool is_stuck[LANE_COUNT][MAX_RANKS][2] = {{{false}}};
    bool checks_liveness = sim_seconds() - exchange->last_liveness_check > LIVENESS_CHECK_SECONDS;
    ncclResult_t result = ncclSuccess;
    if (checks_liveness) {
        exchange->last_liveness_check = sim_seconds();
    }
    for (size_t i = 0; i < exchange->messages.count; i++) {
        struct message *message = exchange->messages.items[i];
        bool *is_queue_stuck =
            &is_stuck[is_point_to_point(message->operation)][message->peer][message->is_outgoing];
        if (*is_queue_stuck || message->moved == message->size) {
            continue;
        }
        /* Asked first, so that whatever the peer sent before it went is still read. */
        bool is_peer_gone =
            checks_liveness && member_is_gone(&comm->segment->members[message->peer]);
        move_bytes(message);
        if (!message->is_outgoing) {
            TRY(check_header(message));
        }
        if (message->moved < message->size) {
            if (is_peer_gone) {
                return fail(ncclRemoteError, "rank %d has gone, and rank %d waits for it in %s",
                            message->peer, comm->rank, patterns[message->operation->kind].name);
            }
            *is_queue_stuck = true;
            result = ncclInProgress;
        }
    }
    return result;
}

static CUresult deliver(const struct exchange *exchange)
{
    const void *parts[MAX_RANKS] = {NULL};
    for (size_t i = 0; i < exchange->messages.count; i++) {
        const struct message *message = exchange->messages.items[i];
        const struct operation *operation = message->operation;
        const struct pattern *pattern = &patterns[operation->kind];
        size_t size = payload_size(message);
        if (message->is_outgoing || size == 0) {
            continue;
        }
        size_t offset = pattern->places_by_rank ? (size_t)message->peer * size : 0;
        void *output =
            exchange->memory->resolve((CUdeviceptr)operation->output + offset, size, true);
        if (output == NULL) {
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        parts[message->peer] = message->payload;
        if (!pattern->reduces) {
            memcpy(output, message->payload, size);
        } else if (message->peer == exchange->comm->rank_count - 1) {
            reduce_elements(operation, parts, output);
        }
    }
    for (size_t i = 0; i < exchange->operation_count; i++) {
        const struct operation *operation = &exchange->operations[i];
        if (operation->count > 0 && operation_has_output(operation) && fault_strikes_output()) {
            *(unsigned char *)exchange->memory->resolve((CUdeviceptr)operation->output, 1, true) ^=
                1;
        }
    }
    return CUDA_SUCCESS;
}

/* After a failure of the communicator the kernel ends, with its outputs unwritten. */
static CUresult advance(struct exchange *exchange)
{
    ncclComm_t comm = exchange->comm;
    if (comm->is_aborted || comm->is_revoked || comm->error != ncclSuccess) {
        return CUDA_SUCCESS;
    }
    if (!comm->is_exchanging) {
        comm->is_exchanging = true;
        TRY(begin(exchange));
    }
    ncclResult_t result = move_messages(exchange);
    if (result == ncclInProgress) {
        return CUDA_ERROR_NOT_READY;
    }
    comm_set_error(comm, result);
    return result == ncclSuccess ? deliver(exchange) : CUDA_SUCCESS;
}

CUresult exchange_step(struct exchange *exchange, const struct device_memory *memory)
{
    exchange->memory = memory;
    CUresult result = advance(exchange);
    if (result == CUDA_ERROR_NOT_READY) {
        return result;
    }
    if (result != CUDA_SUCCESS) {
        comm_set_error(exchange->comm, ncclUnhandledCudaError);
    }
    list_free_items(&exchange->messages);
    exchange->comm->is_exchanging = false;
    return result;
}

bool exchange_is_awaited(const struct exchange *exchange)
{
    const struct ncclComm *comm = exchange->comm;
    for (int lane = 0; lane < LANE_COUNT && !comm->is_exchanging; lane++) {
        for (int peer = 0; peer < comm->rank_count; peer++) {
            const struct channel *in = &comm->segment->channels[lane][peer][comm->rank];
            const struct channel *out = &comm->segment->channels[lane][comm->rank][peer];
            if (in->sends_begun > in->receives_begun || out->receives_begun > out->sends_begun) {
                return true;
            }
        }
    }
    return false;
}

void exchange_retain(struct exchange *exchange)
{
    exchange->references++;
}

void exchange_release(struct exchange *exchange)
{
    if (--exchange->references == 0) {
        comm_release(exchange->comm);
        free(exchange);
    }
}

struct exchange *exchange_create(ncclComm_t comm, const struct list *operations)
{
    struct exchange *exchange =
        sim_allocate(sizeof *exchange + operations->count * sizeof(struct operation));
    comm->references++;
    exchange->comm = comm;
    exchange->references = 1;
    exchange->operation_count = operations->count;
    for (size_t i = 0; i < operations->count; i++) {
        exchange->operations[i] = *(const struct operation *)operations->items[i];
    }
    return exchange;
}
