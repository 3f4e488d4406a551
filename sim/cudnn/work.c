#include "sim/cudnn/work.h"

#include <math.h>
#include <stdlib.h>

struct work *work_create(const char *name)
{
    struct work *work = sim_allocate(sizeof *work);
    work->references = 1;
    work->name = name;
    return work;
}

static cudnnStatus_t check_operand(const struct tensor *tensor, const void *address, enum use use)
{
    TRY(tensor_check(tensor));
    REQUIRE_ELSE(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, address != NULL || use == USE_NONE);
    return use != USE_NONE ? tensor_check_type(tensor) : CUDNN_STATUS_SUCCESS;
}

struct operand *work_add(struct work *work, const struct tensor *tensor, const void *address,
                         enum use use)
{
    if (work->operand_count == MAX_OPERANDS) {
        work->status = not_supported("so many tensors");
        return &work->operands[0];
    }
    if (work->status == CUDNN_STATUS_SUCCESS) {
        work->status = check_operand(tensor, address, use);
    }
    struct operand *operand = &work->operands[work->operand_count++];
    *operand = (struct operand){.tensor = *tensor, .address = (CUdeviceptr)address, .use = use};
    return operand;
}

struct operand *work_add_optional(struct work *work, const struct tensor *tensor,
                                  const void *address, enum use use)
{
    return address != NULL ? work_add(work, tensor, address, use) : NULL;
}

void work_add_scratch(struct work *work, const void *address, size_t size, enum use use)
{
    const struct tensor scratch = {CUDNN_DATA_FLOAT, 1, {SCRATCH_SIZE / sizeof(float)}, {1}};
    work_add(work, &scratch, address, use)->constant = NAN;
    if (size < SCRATCH_SIZE) {
        note_error("a workspace of the size that was asked for");
        work->status = CUDNN_STATUS_BAD_PARAM;
    }
}

void work_add_step(struct work *work, struct step step)
{
    if (work->step_count == MAX_STEPS) {
        work->status = not_supported("so many operations");
    } else {
        work->steps[work->step_count++] = step;
    }
}

enum use use_of_output(struct blend blend)
{
    return blend.beta != 0 ? USE_UPDATE : USE_WRITE;
}

void blend_into(double *target, double result, struct blend blend)
{
    *target = blend.alpha * result + (blend.beta != 0 ? blend.beta * *target : 0);
}

double *allocate_values(const struct tensor *tensor)
{
    return sim_allocate((size_t)tensor_count(tensor) * sizeof(double));
}

/* Touches the elements and not the gaps between them. */
static CUresult transfer(const struct device_memory *memory, const struct operand *operand,
                         bool is_write)
{
    const struct tensor *tensor = &operand->tensor;
    enum float_type type = float_type_of(tensor->type);
    size_t size = float_size(type);
    int last = tensor->rank - 1;
    int64_t run = tensor->strides[last] == 1 ? tensor->sizes[last] : 1;
    if (operand->address % size != 0) {
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    }
    for (int64_t first = 0; first < tensor_count(tensor); first += run) {
        CUdeviceptr address = operand->address + (size_t)tensor_offset(tensor, first) * size;
        char *bytes = memory->resolve(address, (size_t)run * size, is_write);
        if (bytes == NULL) {
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        for (int64_t i = first; i < first + run; i++, bytes += size) {
            if (is_write) {
                float_store(type, bytes, operand->values[i]);
            } else {
                operand->values[i] = float_load(type, bytes);
            }
        }
    }
    return CUDA_SUCCESS;
}

static CUresult transfer_all(const struct work *work, const struct device_memory *memory,
                             enum use use)
{
    for (size_t i = 0; i < work->operand_count; i++) {
        if (work->operands[i].use & use) {
            TRY(transfer(memory, &work->operands[i], use == USE_WRITE));
        }
    }
    return CUDA_SUCCESS;
}

static CUresult compute(const struct work *work, const struct device_memory *memory)
{
    TRY(transfer_all(work, memory, USE_READ));
    for (size_t i = 0; i < work->step_count; i++) {
        work->steps[i].compute(&work->steps[i]);
    }
    return transfer_all(work, memory, USE_WRITE);
}

CUresult work_run(struct work *work, const CUdeviceptr *addresses,
                  const struct device_memory *memory)
{
    for (size_t i = 0; i < work->operand_count; i++) {
        struct operand *operand = &work->operands[i];
        operand->address = addresses[i];
        operand->values = allocate_values(&operand->tensor);
        for (int64_t j = tensor_count(&operand->tensor) - 1; j >= 0; j--) {
            operand->values[j] = operand->constant;
        }
    }
    CUresult result = compute(work, memory);
    for (size_t i = 0; i < work->operand_count; i++) {
        free(work->operands[i].values);
    }
    return result;
}

void work_release(struct work *work)
{
    if (--work->references == 0) {
        free(work);
    }
}

static cudnnStatus_t launch_if_sound(struct work *work, cudnnHandle_t handle, cudnnStatus_t status)
{
    TRY(status);
    TRY(work->status);
    REQUIRE(handle != NULL);
    REQUIRE_ELSE(CUDNN_STATUS_NOT_INITIALIZED, client_bind_context() == CUDA_SUCCESS);
    REQUIRE_ELSE(CUDNN_STATUS_EXECUTION_FAILED, work_launch(work, handle->stream) == CUDA_SUCCESS);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t work_finish(struct work *work, cudnnHandle_t handle, cudnnStatus_t status)
{
    status = launch_if_sound(work, handle, status);
    work_release(work);
    return status;
}
