/*
 * The children that call the driver and NCCL, which they open at run time. One that fails tells
 * "error" and "code", and exits.
 */
#ifndef GUARD_DOCTOR_PROBES_H
#define GUARD_DOCTOR_PROBES_H

#include <cuda.h>

#include "command/doctor/probes/child.h"

#define DRIVER_LIBRARY "libcuda.so.1"
#define NCCL_LIBRARY "libnccl.so.2"
#define PLANTED_LABEL "planted"

enum {
    PLANTED_INDEX = 777
};

/* How far a rank of "guard doctor --nccl" has come, in order. */
enum stage {
    STAGE_PYTORCH,
    STAGE_DRIVER,
    STAGE_ALLOCATING,
    STAGE_LOADING_NCCL,
    STAGE_READY,
    STAGE_JOINING,
    STAGE_ENQUEUEING,
    STAGE_REDUCING,
    STAGE_DONE,
    STAGE_COUNT
};

/* Each returns the exit status. Without a library, NCCL is the one that the loader finds. */
int probe_driver(const char *unused);
int probe_scan(const char *unused);
int probe_nccl(const char *library);

/* Once ready, it reads NCCL's id from its input. Rank 0 has told it as "id". */
int probe_rank(const char *library);

/* The rest is what the probes share. */
_Noreturn void probe_fail(int code, const char *format, ...) PRINTF_LIKE(2);

/* Tells the library's path under that name. */
void probe_open(const char *library, const char *function, const char *fact);

/* Binds as for a linked program, so that what is preloaded comes first. */
void *probe_function(const char *name);

void probe_require(const char *name, CUresult result);
void probe_use_gpu(int index);

#define PROBED(name) ((__typeof__(name) *)probe_function(#name))
#define CALL_DRIVER(name, ...) probe_require(#name, PROBED(name)(__VA_ARGS__))

#endif
