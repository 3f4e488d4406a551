/* Matrices in device memory, and their values as dense columns on the host. */
#ifndef SIM_BLAS_MATRIX_H
#define SIM_BLAS_MATRIX_H

#include "sim/shared/host_code.h"
#include "sim/shared/numbers.h"

#include <library_types.h>

/* Steps are in elements, and take any transposition into account. */
struct matrix {
    const void *address;
    cudaDataType type;
    int64_t row_step;
    int64_t column_step;
    int64_t batch_step;
    bool is_pointer_array; /* the address is that of one device pointer for each batch entry */
    bool is_on_host;
};

struct dense {
    int64_t rows;
    int64_t columns;
    double *values;
};

enum float_type float_type_of(cudaDataType type);

/* Zeroed. The caller frees the values. */
struct dense dense_create(int64_t rows, int64_t columns);

/* These touch a batch entry's elements, and not the gaps between them. */
CUresult matrix_read(const struct device_memory *memory, const struct matrix *matrix, int64_t batch,
                     struct dense dense);
CUresult matrix_write(const struct device_memory *memory, const struct matrix *matrix,
                      int64_t batch, struct dense dense);

/* The same for a column-major matrix of bits. A positive value is a 1. */
CUresult mask_read(const struct device_memory *memory, const struct matrix *mask, int64_t batch,
                   struct dense dense);
CUresult mask_write(const struct device_memory *memory, const struct matrix *mask, int64_t batch,
                    struct dense dense);

#endif
