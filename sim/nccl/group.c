/* Groups. As in the real library, a non-blocking communicator launches from its own thread. */
#include "sim/nccl/communicator.h"

#include <stdlib.h>

struct group {
    struct list creations;
    struct list operations;
    struct list comms;
    ncclResult_t error;
};

static _Thread_local struct group open_group;
static _Thread_local int depth;

static ncclResult_t launch(const struct group *group, ncclComm_t comm)
{
    struct list operations = {0};
    struct list streams = {0};
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < group->operations.count; i++) {
        struct operation *operation = group->operations.items[i];
        if (operation->comm == comm) {
            list_append(&operations, operation);
            if (!list_contains(&streams, operation->stream)) {
                list_append(&streams, operation->stream);
            }
        }
    }
    if (streams.count > 0) {
        driver()->cuCtxPushCurrent(comm->context);
        result = launch_operations(comm, &operations, &streams);
        driver()->cuCtxPopCurrent(NULL);
    }
    list_clear(&operations);
    list_clear(&streams);
    return from_cuda(result);
}

static void clear(struct group *group)
{
    list_free_items(&group->creations);
    list_free_items(&group->operations);
    for (size_t i = 0; i < group->comms.count; i++) {
        comm_stop_using(group->comms.items[i]);
    }
    list_clear(&group->comms);
}

static ncclResult_t run(struct group *group)
{
    ncclResult_t result = creations_run(&group->creations);
    for (size_t i = 0; i < group->comms.count && result == ncclSuccess; i++) {
        result = launch(group, group->comms.items[i]);
    }
    for (size_t i = 0; i < group->comms.count; i++) {
        ncclComm_t comm = group->comms.items[i];
        comm_set_error(comm, result);
        comm->is_busy = false;
    }
    clear(group);
    return result;
}

static void *run_in_background(void *group)
{
    run(group);
    free(group);
    return NULL;
}

/* Leaves the outermost group and hands over what it holds. */
static struct group take_group(void)
{
    struct group group = open_group;
    open_group = (struct group){0};
    return group;
}

static ncclResult_t check_blocking(const struct group *group, bool *is_blocking)
{
    for (size_t i = 0; i < group->comms.count; i++) {
        const struct ncclComm *comm = group->comms.items[i];
        if (i > 0 && comm->is_blocking != *is_blocking) {
            return fail(ncclInvalidArgument,
                        "a group mixes blocking and non-blocking communicators");
        }
        *is_blocking = comm->is_blocking;
    }
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (depth == 0) {
        return fail(ncclInvalidUsage, "ncclGroupEnd was called outside a group");
    }
    if (--depth > 0) {
        return ncclSuccess;
    }
    struct group group = take_group();
    bool is_blocking = true;
    ncclResult_t error =
        group.error != ncclSuccess ? group.error : check_blocking(&group, &is_blocking);
    if (error != ncclSuccess) {
        clear(&group);
        return error;
    }
    if (is_blocking) {
        return run(&group);
    }
    for (size_t i = 0; i < group.comms.count; i++) {
        ((ncclComm_t)group.comms.items[i])->is_busy = true;
    }
    sim_start_thread(run_in_background, sim_duplicate(&group, sizeof group));
    return ncclInProgress;
}

/* The simulator models no timing, so the estimate is zero. */
ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *info)
{
    static const ncclSimInfo_t initialised = NCCL_SIM_INFO_INITIALIZER;
    if (depth == 0) {
        return fail(ncclInvalidUsage, "ncclGroupSimulateEnd was called outside a group");
    }
    if (--depth > 0) {
        return ncclSuccess;
    }
    struct group group = take_group();
    clear(&group);
    REQUIRE(info != NULL && info->magic == initialised.magic);
    info->estimatedTime = 0;
    return group.error;
}

ncclResult_t group_note(ncclResult_t result)
{
    if (depth > 0 && open_group.error == ncclSuccess) {
        open_group.error = result;
    }
    return result;
}

static ncclResult_t add(struct list *list, void *item, ncclComm_t comm)
{
    ncclGroupStart();
    list_append(list, item);
    if (!list_contains(&open_group.comms, comm)) {
        comm->users++;
        list_append(&open_group.comms, comm);
    }
    return ncclGroupEnd();
}

ncclResult_t group_add_operation(const struct operation *operation)
{
    return add(&open_group.operations, sim_duplicate(operation, sizeof *operation),
               operation->comm);
}

ncclResult_t group_add_creation(const struct creation *creation)
{
    ncclComm_t comm = creation->parent != NULL ? creation->parent : creation->comm;
    return add(&open_group.creations, sim_duplicate(creation, sizeof *creation), comm);
}
