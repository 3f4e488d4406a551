#include "sim/blas/matrix.h"

#include <limits.h>
#include <string.h>

enum float_type float_type_of(cudaDataType type)
{
    switch (type) {
    case CUDA_R_64F:
        return FLOAT_64;
    case CUDA_R_32F:
        return FLOAT_32;
    case CUDA_R_16F:
        return FLOAT_16;
    case CUDA_R_16BF:
        return FLOAT_BF16;
    case CUDA_R_8F_E4M3:
        return FLOAT_E4M3;
    case CUDA_R_8F_E5M2:
        return FLOAT_E5M2;
    default:
        return FLOAT_NONE;
    }
}

struct dense dense_create(int64_t rows, int64_t columns)
{
    return (struct dense){rows, columns, sim_allocate((size_t)(rows * columns) * sizeof(double))};
}

static CUresult find_batch_entry(const struct device_memory *memory, const struct matrix *matrix,
                                 int64_t batch, CUdeviceptr *base)
{
    int64_t size = (int64_t)float_size(float_type_of(matrix->type));
    *base = (CUdeviceptr)matrix->address + (CUdeviceptr)(batch * matrix->batch_step * size);
    if (matrix->is_pointer_array) {
        CUdeviceptr slot = (CUdeviceptr)matrix->address + (size_t)batch * sizeof *base;
        const CUdeviceptr *entry = memory->resolve(slot, sizeof *entry, false);
        if (entry == NULL) {
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        *base = *entry;
    }
    return size > 0 && *base % (size_t)size == 0 ? CUDA_SUCCESS : CUDA_ERROR_MISALIGNED_ADDRESS;
}

static CUresult transfer(const struct device_memory *memory, const struct matrix *matrix,
                         int64_t batch, struct dense dense, bool is_write)
{
    int64_t rows = dense.rows;
    int64_t columns = dense.columns;
    enum float_type type = float_type_of(matrix->type);
    int64_t size = (int64_t)float_size(type);
    int64_t run_rows = matrix->row_step == 1 ? rows : 1;
    int64_t run_columns = matrix->row_step != 1 && matrix->column_step == 1 ? columns : 1;
    int64_t run_length = run_rows * run_columns;
    int64_t value_step = matrix->row_step == 1 ? 1 : rows;
    CUdeviceptr base = 0;
    if (rows == 0 || columns == 0) {
        return CUDA_SUCCESS;
    }
    TRY(find_batch_entry(memory, matrix, batch, &base));
    for (int64_t column = 0; column < columns; column += run_columns) {
        for (int64_t row = 0; row < rows; row += run_rows) {
            int64_t offset = (row * matrix->row_step + column * matrix->column_step) * size;
            CUdeviceptr address = base + (CUdeviceptr)offset;
            char *bytes = matrix->is_on_host
                              ? (char *)address
                              : memory->resolve(address, (size_t)(run_length * size), is_write);
            if (bytes == NULL) {
                return CUDA_ERROR_ILLEGAL_ADDRESS;
            }
            double *value = &dense.values[column * rows + row];
            for (int64_t i = 0; i < run_length; i++) {
                if (is_write) {
                    float_store(type, bytes + i * size, value[i * value_step]);
                } else {
                    value[i * value_step] = float_load(type, bytes + i * size);
                }
            }
        }
    }
    return CUDA_SUCCESS;
}

CUresult matrix_read(const struct device_memory *memory, const struct matrix *matrix, int64_t batch,
                     struct dense dense)
{
    return transfer(memory, matrix, batch, dense, false);
}

CUresult matrix_write(const struct device_memory *memory, const struct matrix *matrix,
                      int64_t batch, struct dense dense)
{
    return transfer(memory, matrix, batch, dense, true);
}

static CUresult transfer_mask(const struct device_memory *memory, const struct matrix *mask,
                              int64_t batch, struct dense dense, bool is_write)
{
    size_t size = (size_t)(dense.rows + CHAR_BIT - 1) / CHAR_BIT;
    for (int64_t column = 0; column < dense.columns; column++) {
        int64_t offset = (batch * mask->batch_step + column * mask->column_step) / CHAR_BIT;
        unsigned char *bytes =
            memory->resolve((CUdeviceptr)mask->address + (CUdeviceptr)offset, size, is_write);
        double *values = &dense.values[column * dense.rows];
        if (bytes == NULL) {
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        if (is_write) {
            memset(bytes, 0, size);
        }
        for (int64_t row = 0; row < dense.rows; row++) {
            if (is_write) {
                bytes[row / CHAR_BIT] |= (values[row] > 0) << row % CHAR_BIT;
            } else {
                values[row] = bytes[row / CHAR_BIT] >> row % CHAR_BIT & 1;
            }
        }
    }
    return CUDA_SUCCESS;
}

CUresult mask_read(const struct device_memory *memory, const struct matrix *mask, int64_t batch,
                   struct dense dense)
{
    return transfer_mask(memory, mask, batch, dense, false);
}

CUresult mask_write(const struct device_memory *memory, const struct matrix *mask, int64_t batch,
                    struct dense dense)
{
    return transfer_mask(memory, mask, batch, dense, true);
}
