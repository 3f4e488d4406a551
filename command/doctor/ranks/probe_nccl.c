#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#include "command/doctor/probes/probes.h"
#include "command/doctor/ranks/place.h"
#include "common/base/text.h"

#define CALL_NCCL(name, ...) require(#name, PROBED(name)(__VA_ARGS__))

enum {
    ELEMENT_COUNT = 256 * 1024
};

static uint32_t elements[ELEMENT_COUNT];

static void reach(enum stage stage)
{
    tell_facts("{s:i}", "stage", (int)stage);
}

static void require(const char *name, ncclResult_t result)
{
    if (result == ncclSuccess) {
        return;
    }
    __typeof__(ncclGetLastError) *last_error = dlsym(RTLD_DEFAULT, "ncclGetLastError");
    const char *detail = last_error != NULL ? last_error(NULL) : "";
    tell_facts("{s:b}", "blames_peer", result == ncclRemoteError);
    probe_fail(0, "%s gave '%s'%s%s", name, PROBED(ncclGetErrorString)(result),
               detail[0] != '\0' ? ": " : "", detail);
}

static json_t *in_hexadecimal(const char *bytes, size_t size)
{
    struct text digits = TEXT_OF_SIZE(2 * sizeof(ncclUniqueId) + 1);
    for (size_t i = 0; i < size; i++) {
        text_add(&digits, "%02x", (unsigned char)bytes[i]);
    }
    return json_string(digits.bytes);
}

static void read_id(ncclUniqueId *id)
{
    for (size_t i = 0; i < sizeof(id->internal); i++) {
        char digits[3] = "";
        if (fread(digits, 2, 1, stdin) != 1) {
            probe_fail(0, "NCCL's id did not arrive");
        }
        id->internal[i] = (char)strtol(digits, NULL, HEXADECIMAL);
    }
}

int probe_nccl(const char *library)
{
    int version = 0;
    probe_open(library != NULL ? library : NCCL_LIBRARY, "ncclGetVersion", "nccl_path");
    CALL_NCCL(ncclGetVersion, &version);
    tell_facts("{s:i}", "nccl_code", version);
    return EXIT_SUCCESS;
}

/* A launcher may show each rank only its own GPU. */
static void choose_gpu(int local_rank)
{
    int count = 0;
    CUdevice device = 0;
    CUuuid uuid;
    probe_open(DRIVER_LIBRARY, "cuInit", "driver_path");
    CALL_DRIVER(cuInit, 0);
    CALL_DRIVER(cuDeviceGetCount, &count);
    int index = count > 0 ? local_rank % count : 0;
    CALL_DRIVER(cuDeviceGet, &device, index);
    CALL_DRIVER(cuDeviceGetUuid_v2, &uuid, device);
    tell_facts("{s:i,s:o}", "gpu", index, "uuid", in_hexadecimal(uuid.bytes, sizeof(uuid.bytes)));
    reach(STAGE_ALLOCATING);
    probe_use_gpu(index);
}

static void wait_for(CUstream stream, ncclComm_t communicator)
{
    CUresult state;
    do {
        pause_briefly();
        state = PROBED(cuStreamQuery)(stream);
        ncclResult_t result = ncclSuccess;
        CALL_NCCL(ncclCommGetAsyncError, communicator, &result);
        require("ncclAllReduce", result == ncclInProgress ? ncclSuccess : result);
    } while (state == CUDA_ERROR_NOT_READY);
    probe_require("cuStreamQuery", state);
}

/* Unsigned sums are exact in any order, and differ from element to element. */
static void check_sums(int size)
{
    uint32_t ranks_total = (uint32_t)((uint64_t)size * ((uint64_t)size + 1) / 2);
    for (uint32_t i = 0; i < ELEMENT_COUNT; i++) {
        if (elements[i] != ranks_total * (i + 1)) {
            probe_fail(0, "element %u of the sum is %u, not %u", i, elements[i],
                       ranks_total * (i + 1));
        }
    }
}

int probe_rank(const char *library)
{
    struct place place;
    CUdeviceptr buffer = 0;
    CUstream stream = NULL;
    ncclUniqueId id;
    ncclComm_t communicator = NULL;
    if (!find_place(&place)) {
        return EXIT_FAILURE;
    }
    reach(STAGE_DRIVER);
    choose_gpu(place.local_rank);
    for (uint32_t i = 0; i < ELEMENT_COUNT; i++) {
        elements[i] = ((uint32_t)place.rank + 1) * (i + 1);
    }
    CALL_DRIVER(cuMemAlloc_v2, &buffer, sizeof(elements));
    CALL_DRIVER(cuMemcpyHtoD_v2, buffer, elements, sizeof(elements));
    CALL_DRIVER(cuStreamSynchronize, NULL);
    CALL_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);

    reach(STAGE_LOADING_NCCL);
    probe_nccl(library);
    if (place.rank == 0) {
        CALL_NCCL(ncclGetUniqueId, &id);
        tell_facts("{s:o}", "id", in_hexadecimal(id.internal, sizeof(id.internal)));
    }
    reach(STAGE_READY);
    read_id(&id);

    reach(STAGE_JOINING);
    CALL_NCCL(ncclCommInitRank, &communicator, place.size, id, place.rank);
    reach(STAGE_ENQUEUEING);
    CALL_NCCL(ncclAllReduce, (void *)buffer, (void *)buffer, ELEMENT_COUNT, ncclUint32, ncclSum,
              communicator, stream);
    reach(STAGE_REDUCING);
    wait_for(stream, communicator);
    CALL_DRIVER(cuMemcpyDtoH_v2, elements, buffer, sizeof(elements));
    check_sums(place.size);
    reach(STAGE_DONE);

    /* Slower ranks may still need this one. */
    while (getchar() != EOF) {
    }
    CALL_NCCL(ncclCommDestroy, communicator);
    return EXIT_SUCCESS;
}
