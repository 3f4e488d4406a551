/* How a library loads and launches its kernels: through the driver's public calls. */
#ifndef SIM_CLIENT_KERNELS_H
#define SIM_CLIENT_KERNELS_H

#include "sim/client/client.h"
#include "sim/shared/host_code.h"

enum {
    KERNEL_NAME_SIZE = 256,
    MAX_BARE_POINTERS = 8,
    /* The first with clusters, memory sync domains and programmatic launches. */
    HOPPER = 90,
};

/* A kernel takes one struct by value, and then some bare pointers. */
struct kernel_launch {
    char name[KERNEL_NAME_SIZE];
    const struct host_code *code;
    const void *params; /* the struct, with the pointers right behind it */
    size_t struct_size;
    size_t pointer_count;
    size_t packed_size; /* if set, only this much is passed, as one buffer */
    unsigned blocks;
    CUstream stream;

    /* With any of these, the launch is by cuLaunchKernelEx. */
    unsigned cluster_size;
    bool is_programmatic;
    bool is_in_remote_domain;
};

/* Loads the kernel at its first launch. */
CUresult kernel_launch(const struct kernel_launch *launch);
/* The devices' compute capability: 90 for sm_90. */
int kernel_architecture(void);

#endif
