/* Matrix products, reductions and reshapes: with pointwise operations, they spell out attention. */
#include "sim/cudnn/steps.h"

#include <math.h>
#include <stdlib.h>

enum {
    MATRIX_RANK = 2
};

static int64_t rows_of(const struct tensor *tensor)
{
    return tensor->sizes[tensor->rank - MATRIX_RANK];
}

static int64_t columns_of(const struct tensor *tensor)
{
    return tensor->sizes[tensor->rank - 1];
}

static struct tensor batches_of(const struct tensor *tensor)
{
    struct tensor batches = *tensor;
    batches.rank -= MATRIX_RANK;
    return batches;
}

cudnnStatus_t matmul_check(const struct step *step)
{
    const struct tensor *a = &step->slots[MATMUL_A]->tensor;
    const struct tensor *b = &step->slots[MATMUL_B]->tensor;
    const struct tensor *c = &step->slots[MATMUL_C]->tensor;
    REQUIRE(c->rank > MATRIX_RANK && a->rank == c->rank && b->rank == c->rank);
    REQUIRE(rows_of(a) == rows_of(c) && columns_of(b) == columns_of(c));
    REQUIRE(columns_of(a) == rows_of(b));
    const struct tensor batches[] = {batches_of(a), batches_of(b), batches_of(c)};
    if (!tensor_broadcasts_to(&batches[MATMUL_A], &batches[MATMUL_C]) ||
        !tensor_broadcasts_to(&batches[MATMUL_B], &batches[MATMUL_C])) {
        return not_supported("matrices that are shared by groups within a batch");
    }
    return CUDNN_STATUS_SUCCESS;
}

static double *matrix_in(const struct step *step, enum matmul_slot slot, int64_t batch)
{
    const struct tensor *tensor = &step->slots[slot]->tensor;
    struct tensor own = batches_of(tensor);
    struct tensor all = batches_of(&step->slots[MATMUL_C]->tensor);
    int64_t first = tensor_broadcast_index(&own, &all, batch) * rows_of(tensor);
    return &step->slots[slot]->values[first * columns_of(tensor)];
}

void matmul(const struct step *step)
{
    const struct tensor *result = &step->slots[MATMUL_C]->tensor;
    int64_t depth = columns_of(&step->slots[MATMUL_A]->tensor);
    int64_t columns = columns_of(result);
    int64_t matrix_size = rows_of(result) * columns;
    for (int64_t batch = 0; batch < tensor_count(result) / matrix_size; batch++) {
        const double *a = matrix_in(step, MATMUL_A, batch);
        const double *b = matrix_in(step, MATMUL_B, batch);
        double *c = matrix_in(step, MATMUL_C, batch);
        for (int64_t i = 0; i < matrix_size; i++) {
            c[i] = 0;
            for (int64_t k = 0; k < depth; k++) {
                c[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
            }
        }
    }
}

cudnnStatus_t reduction_check(const struct step *step)
{
    REQUIRE(tensor_broadcasts_to(&step->slots[UNARY_Y]->tensor, &step->slots[UNARY_X]->tensor));
    return step->reduction == CUDNN_REDUCE_TENSOR_ADD || step->reduction == CUDNN_REDUCE_TENSOR_MAX
               ? CUDNN_STATUS_SUCCESS
               : numbered_not_supported("reduction", step->reduction);
}

void reduce(const struct step *step)
{
    const struct operand *x = step->slots[UNARY_X];
    const struct operand *y = step->slots[UNARY_Y];
    bool is_sum = step->reduction == CUDNN_REDUCE_TENSOR_ADD;
    for (int64_t i = 0; i < tensor_count(&y->tensor); i++) {
        y->values[i] = is_sum ? 0 : -INFINITY;
    }
    for (int64_t i = 0; i < tensor_count(&x->tensor); i++) {
        double *total = &y->values[tensor_broadcast_index(&y->tensor, &x->tensor, i)];
        *total = is_sum ? *total + x->values[i] : fmax(*total, x->values[i]);
    }
}

static int64_t span_of(const struct tensor *tensor)
{
    return tensor_offset(tensor, tensor_count(tensor) - 1) + 1;
}

cudnnStatus_t reshape_check(const struct step *step)
{
    const struct tensor *x = &step->slots[UNARY_X]->tensor;
    const struct tensor *y = &step->slots[UNARY_Y]->tensor;
    REQUIRE(tensor_count(x) == tensor_count(y));
    return span_of(x) == span_of(y) ? CUDNN_STATUS_SUCCESS
                                    : not_supported("a reshape that moves elements");
}

/* The output is another view of the same memory, which is how a graph transposes. */
void reshape(const struct step *step)
{
    const struct operand *x = step->slots[UNARY_X];
    const struct operand *y = step->slots[UNARY_Y];
    double *memory = sim_allocate((size_t)span_of(&x->tensor) * sizeof *memory);
    for (int64_t i = 0; i < tensor_count(&x->tensor); i++) {
        memory[tensor_offset(&x->tensor, i)] = x->values[i];
    }
    for (int64_t i = 0; i < tensor_count(&y->tensor); i++) {
        y->values[i] = memory[tensor_offset(&y->tensor, i)];
    }
    free(memory);
}
