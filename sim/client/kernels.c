#include "sim/client/kernels.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_THREADS = 256,
    MAX_ATTRIBUTES = 4,
    MINORS_PER_MAJOR = 10,
};

struct loaded_kernel {
    CUkernel handle;
    char name[KERNEL_NAME_SIZE];
};

static struct list loaded_kernels;
static pthread_mutex_t loading_lock = PTHREAD_MUTEX_INITIALIZER;

/* The caller frees it. NULL if the host has no memory. */
static char *write_image(const struct kernel_launch *launch)
{
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    if (file == NULL) {
        return NULL;
    }
    fprintf(file, HOST_CODE_LINE_START "%p\n", (const void *)launch->code);
    fputs(".version 8.0\n.target sm_70\n.address_size 64\n", file);
    fprintf(file, ".visible .entry %s(.param .align 8 .b8 params[%zu]", launch->name,
            launch->struct_size);
    for (size_t i = 0; i < launch->pointer_count; i++) {
        fprintf(file, ", .param .u64 pointer_%zu", i);
    }
    fputs(")\n{\n    trap;\n}\n", file);
    fclose(file);
    return text;
}

static CUresult find_or_load(const struct kernel_launch *launch, CUkernel *handle)
{
    for (size_t i = 0; i < loaded_kernels.count; i++) {
        const struct loaded_kernel *known = loaded_kernels.items[i];
        if (strcmp(known->name, launch->name) == 0) {
            *handle = known->handle;
            return CUDA_SUCCESS;
        }
    }
    CUlibrary library = NULL;
    char *image = write_image(launch);
    CUresult result = driver()->cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0);
    free(image);
    TRY(result);
    TRY(driver()->cuLibraryGetKernel(handle, library, launch->name));
    struct loaded_kernel loaded = {.handle = *handle};
    memcpy(loaded.name, launch->name, sizeof loaded.name);
    list_append(&loaded_kernels, sim_duplicate(&loaded, sizeof loaded));
    return CUDA_SUCCESS;
}

static CUresult find_function(const struct kernel_launch *launch, CUfunction *function)
{
    CUkernel kernel = NULL;
    pthread_mutex_lock(&loading_lock);
    CUresult result = find_or_load(launch, &kernel);
    pthread_mutex_unlock(&loading_lock);
    TRY(result);
    return driver()->cuKernelGetFunction(function, kernel);
}

static unsigned list_attributes(const struct kernel_launch *launch, CUlaunchAttribute *attributes)
{
    unsigned count = 0;
    if (launch->cluster_size > 0) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {launch->cluster_size, 1, 1}};
        attributes[count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
            .value.clusterSchedulingPolicyPreference = CU_CLUSTER_SCHEDULING_POLICY_SPREAD};
    }
    if (launch->is_in_remote_domain) {
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
                                .value.memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE};
    }
    if (launch->is_programmatic) {
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    }
    return count;
}

static CUresult launch_with(const struct kernel_launch *launch, void **params, void **extra)
{
    CUfunction function = NULL;
    CUlaunchAttribute attributes[MAX_ATTRIBUTES];
    unsigned count = list_attributes(launch, attributes);
    TRY(find_function(launch, &function));
    if (count == 0) {
        return driver()->cuLaunchKernel(function, launch->blocks, 1, 1, BLOCK_THREADS, 1, 1, 0,
                                        launch->stream, params, extra);
    }
    CUlaunchConfig config = {
        .gridDimX = launch->blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = BLOCK_THREADS,
        .blockDimY = 1,
        .blockDimZ = 1,
        .hStream = launch->stream,
        .attrs = attributes,
        .numAttrs = count,
    };
    return driver()->cuLaunchKernelEx(&config, function, params, extra);
}

CUresult kernel_launch(const struct kernel_launch *launch)
{
    char *bytes = (char *)launch->params;
    size_t packed_size = launch->packed_size;
    if (packed_size > 0) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE,
                         &packed_size, CU_LAUNCH_PARAM_END};
        return launch_with(launch, NULL, extra);
    }
    void *params[1 + MAX_BARE_POINTERS] = {bytes};
    for (size_t i = 0; i < launch->pointer_count; i++) {
        params[1 + i] = bytes + launch->struct_size + i * sizeof(void *);
    }
    return launch_with(launch, params, NULL);
}

/* The simulated devices are all alike. */
int kernel_architecture(void)
{
    static _Atomic int architecture;
    if (architecture == 0) {
        int major = 0;
        int minor = 0;
        driver()->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
        driver()->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
        architecture = major * MINORS_PER_MAJOR + minor;
    }
    return architecture;
}
