/* The devices: which are visible, and what they say about themselves. */
#include "sim/driver/driver.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    UUID_TEXT_SIZE = 48,
    FIRST_PCI_BUS = 0x10,
    MINORS_PER_MAJOR = 10,
    KIB = 1024,
};

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

/* An H100's limits. What is not listed is zero: the feature is absent. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = MULTIPROCESSORS,
    ATTRIBUTE(WARP_SIZE) = WARP_SIZE,
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = MAX_THREADS_PER_BLOCK,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = MAX_THREADS_PER_MULTIPROCESSOR,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = MAX_BLOCKS_PER_MULTIPROCESSOR,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = MAX_THREADS_PER_BLOCK,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = MAX_THREADS_PER_BLOCK,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = MAX_BLOCK_Z,
    ATTRIBUTE(MAX_GRID_DIM_X) = MAX_GRID_X,
    ATTRIBUTE(MAX_GRID_DIM_Y) = MAX_GRID_YZ,
    ATTRIBUTE(MAX_GRID_DIM_Z) = MAX_GRID_YZ,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = SHARED_BYTES_PER_BLOCK,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = SHARED_BYTES_PER_BLOCK_OPT_IN,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = SHARED_BYTES_PER_MULTIPROCESSOR,
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK) = KIB,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 64 * KIB,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 64 * KIB,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 64 * KIB,
    ATTRIBUTE(L2_CACHE_SIZE) = 50 * KIB * KIB,
    ATTRIBUTE(MAX_PITCH) = INT32_MAX,
    ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
    ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) = 32,
    ATTRIBUTE(CLOCK_RATE) = 1980000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 2619000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 3,
    ATTRIBUTE(GPU_OVERLAP) = true,
    ATTRIBUTE(CONCURRENT_KERNELS) = true,
    ATTRIBUTE(UNIFIED_ADDRESSING) = true,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = true,
    ATTRIBUTE(HOST_REGISTER_SUPPORTED) = true,
    ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = true,
    ATTRIBUTE(MANAGED_MEMORY) = true,
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS) = true,
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = true,
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED) = true,
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = true,
    ATTRIBUTE(COOPERATIVE_LAUNCH) = true,
};

/* The machine's index of each visible device. */
static int physical_index[MAX_DEVICES];
static int visible_count;

static CUuuid uuid_of(int index)
{
    uint64_t words[] = {sim_scramble(2 * (uint64_t)index), sim_scramble(2 * (uint64_t)index + 1)};
    CUuuid uuid;
    memcpy(uuid.bytes, words, sizeof uuid.bytes);
    return uuid;
}

static void format_uuid(int index, char *text)
{
    static const char form[] = "GPU-####-##-##-##-######";
    CUuuid uuid = uuid_of(index);
    const char *next_byte = uuid.bytes;
    for (const char *place = form; *place != '\0'; place++) {
        if (*place == '#') {
            text += sprintf(text, "%02x", (unsigned char)*next_byte++);
        } else {
            *text++ = *place;
        }
    }
}

/* An entry of CUDA_VISIBLE_DEVICES is an index or the start of a UUID. -1 if it names nothing. */
static int parse_entry(const char *entry, size_t length)
{
    if (isdigit((unsigned char)*entry)) {
        long index = strtol(entry, NULL, 10);
        return index < settings()->gpus ? (int)index : -1;
    }
    for (int index = 0; index < settings()->gpus && length > strlen("GPU-"); index++) {
        char text[UUID_TEXT_SIZE];
        format_uuid(index, text);
        if (strncmp(text, entry, length) == 0) {
            return index;
        }
    }
    return -1;
}

int devices_discover(void)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    bool is_listed[MAX_DEVICES] = {false};
    if (entry == NULL) {
        for (; visible_count < settings()->gpus; visible_count++) {
            physical_index[visible_count] = visible_count;
        }
        return visible_count;
    }
    while (*entry != '\0') {
        size_t length = strcspn(entry, ",");
        int index = parse_entry(entry, length);
        if (index < 0 || is_listed[index]) {
            break;
        }
        is_listed[index] = true;
        physical_index[visible_count++] = index;
        entry += length + (entry[length] == ',');
    }
    return visible_count;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE(count != NULL);
    *count = visible_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    REQUIRE(device != NULL);
    TRY(device_check(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER();
    REQUIRE(name != NULL && size > 0);
    TRY(device_check(device));
    snprintf(name, (size_t)size, "Simulated GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER();
    REQUIRE(uuid != NULL);
    TRY(device_check(device));
    *uuid = uuid_of(physical_index[device]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return cuDeviceGetUuid_v2(uuid, device);
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device)
{
    ENTER();
    REQUIRE(text != NULL && size > 0);
    TRY(device_check(device));
    snprintf(text, (size_t)size, "0000:%02X:00.0", FIRST_PCI_BUS + physical_index[device]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER();
    REQUIRE(bytes != NULL);
    TRY(device_check(device));
    *bytes = DEVICE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    REQUIRE(value != NULL && attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    TRY(device_check(device));
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        *value = FIRST_PCI_BUS + physical_index[device];
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = settings()->architecture / MINORS_PER_MAJOR;
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = settings()->architecture % MINORS_PER_MAJOR;
        break;
    default:
        *value = attributes[attribute];
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
    ENTER();
    REQUIRE(can_access != NULL);
    TRY(device_check(device));
    TRY(device_check(peer));
    *can_access = device != peer;
    return CUDA_SUCCESS;
}
