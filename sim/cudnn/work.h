/* One call's stream work: it loads its operands, runs its steps on the host and stores the rest. */
#ifndef SIM_CUDNN_WORK_H
#define SIM_CUDNN_WORK_H

#include "sim/cudnn/tensor.h"
#include "sim/shared/host_code.h"

#include <stdatomic.h>

enum {
    MAX_OPERANDS = 64,
    MAX_STEPS = 48,
    MAX_SLOTS = 10,
    MAX_SPATIAL_AXES = 3,
    /* What every engine and algorithm asks for, and fills with NaNs. */
    SCRATCH_SIZE = 64,
};

enum use {
    USE_NONE, /* virtual, or passed by value */
    USE_READ,
    USE_WRITE,
    USE_UPDATE = USE_READ | USE_WRITE,
};

struct operand {
    struct tensor tensor;
    CUdeviceptr address;
    enum use use;
    double constant;
    double *values; /* while the work runs: dense, with the last axis fastest */
};

struct geometry {
    int axes;
    int64_t before[MAX_SPATIAL_AXES];
    int64_t after[MAX_SPATIAL_AXES];
    int64_t strides[MAX_SPATIAL_AXES];
    int64_t dilations[MAX_SPATIAL_AXES];
    cudnnConvolutionMode_t mode;
};

/* A result is stored as alpha * result + beta * what was there. */
struct blend {
    double alpha;
    double beta;
};

struct step {
    void (*compute)(const struct step *step);
    struct operand *slots[MAX_SLOTS]; /* NULL where an optional one is absent */
    struct blend blend;
    struct blend parameter_blend;
    struct geometry geometry;
    cudnnPointwiseMode_t pointwise_mode;
    double input_scales[2];
    int64_t axis;
    cudnnReduceTensorOp_t reduction;
    double epsilon;
    double momentum;
};

/* Steps point into their work, so it is built where it stays. */
struct work {
    atomic_uint references; /* the call, and each launch that is pending or captured */
    const char *name;
    struct operand operands[MAX_OPERANDS];
    size_t operand_count;
    struct step steps[MAX_STEPS];
    size_t step_count;
    cudnnStatus_t status; /* the first failure in adding an operand */
};

struct work *work_create(const char *name);
struct operand *work_add(struct work *work, const struct tensor *tensor, const void *address,
                         enum use use);
/* Returns NULL for a null address. */
struct operand *work_add_optional(struct work *work, const struct tensor *tensor,
                                  const void *address, enum use use);
void work_add_scratch(struct work *work, const void *address, size_t size, enum use use);
void work_add_step(struct work *work, struct step step);

/* Takes the work over. It is enqueued only if building it, whose status is given, succeeded. */
cudnnStatus_t work_finish(struct work *work, cudnnHandle_t handle, cudnnStatus_t status);

void work_release(struct work *work);
/* What its kernel does, with an address for each operand. */
CUresult work_run(struct work *work, const CUdeviceptr *addresses,
                  const struct device_memory *memory);
/* launch.c */
CUresult work_launch(struct work *work, cudaStream_t stream);

/* With a beta of zero, the old value is never read. */
enum use use_of_output(struct blend blend);
void blend_into(double *target, double result, struct blend blend);
double *allocate_values(const struct tensor *tensor);

#endif
