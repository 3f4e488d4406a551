#include "common/model/device_fault.h"

#include <cuda.h>

#include "common/base/support.h"

/* By number: older headers lack them, and the driver may be newer than the headers. */
enum {
    ERROR_CONTAINED = 226,
    ERROR_TENSOR_MEMORY_LEAK = 721,
    ERROR_MPS_CLIENT_TERMINATED = 810,
    ERROR_EXTERNAL_DEVICE = 911
};

static const struct device_fault FAULTS[] = {
    {CUDA_ERROR_ECC_UNCORRECTABLE, FAULT_OF_HARDWARE, "uncorrectable ECC error"},
    {CUDA_ERROR_NVLINK_UNCORRECTABLE, FAULT_OF_HARDWARE, "uncorrectable NVLink error"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, FAULT_OF_ANY_OP, "illegal memory access"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, FAULT_OF_KERNEL, "time limit of a kernel exceeded"},
    {CUDA_ERROR_ASSERT, FAULT_OF_ASSERTION, "device-side assert"},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, FAULT_OF_KERNEL, "corrupt or overflowing call stack"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, FAULT_OF_KERNEL, "illegal instruction"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, FAULT_OF_KERNEL, "misaligned address"},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, FAULT_OF_KERNEL, "access to the wrong address space"},
    {CUDA_ERROR_INVALID_PC, FAULT_OF_KERNEL, "invalid program counter"},
    {CUDA_ERROR_LAUNCH_FAILED, FAULT_OF_ANY_OP, "unspecified launch failure"},
    {ERROR_CONTAINED, FAULT_OF_ANY_OP, "invalid peer access or contained hardware error"},
    {ERROR_TENSOR_MEMORY_LEAK, FAULT_OF_KERNEL, "tensor memory left allocated"},
    {ERROR_MPS_CLIENT_TERMINATED, FAULT_FROM_OUTSIDE, "termination by the MPS server"},
    {ERROR_EXTERNAL_DEVICE, FAULT_FROM_OUTSIDE, "error of an external device"},
};

const struct device_fault *device_fault_of(int status)
{
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        if (FAULTS[i].status == status) {
            return &FAULTS[i];
        }
    }
    return NULL;
}
