#include "sim/blas/lt.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ALIGNMENT = 256
};

/* Preferences narrow the choice of algorithm. Only the size of the workspace does so here. */
struct lt_preference {
    uint64_t workspace_bytes;
    uint64_t implementation_mask;
    uint32_t search_mode;
    uint32_t reduction_mask;
    uint32_t alignments[4];
    float waves;
};

_Static_assert(sizeof(struct lt_layout) <= sizeof(cublasLtMatrixLayoutOpaque_t), "fits");
_Static_assert(sizeof(struct lt_operation) <= sizeof(cublasLtMatmulDescOpaque_t), "fits");
_Static_assert(sizeof(struct lt_preference) <= sizeof(cublasLtMatmulPreferenceOpaque_t), "fits");

/* Where an attribute lies. A size of zero ends a table. */
struct field {
    int attribute;
    size_t offset;
    size_t size;
};

#define FIELD(attribute, type, member) \
    {attribute, offsetof(struct type, member), sizeof(((struct type *)NULL)->member)}
#define LAYOUT(name, member) FIELD(CUBLASLT_MATRIX_LAYOUT_##name, lt_layout, member)
#define OPERATION(name, member) FIELD(CUBLASLT_MATMUL_DESC_##name, lt_operation, member)
#define PREFERENCE(name, member) FIELD(CUBLASLT_MATMUL_PREF_##name, lt_preference, member)

static const struct field layout_fields[] = {
    LAYOUT(TYPE, type),
    LAYOUT(ORDER, order),
    LAYOUT(ROWS, rows),
    LAYOUT(COLS, columns),
    LAYOUT(LD, leading),
    LAYOUT(BATCH_COUNT, batch_count),
    LAYOUT(STRIDED_BATCH_OFFSET, batch_step),
    LAYOUT(PLANE_OFFSET, plane_offset),
#if CUBLAS_VERSION >= 120900
    LAYOUT(BATCH_MODE, batch_mode),
#endif
    {0},
};

static const struct field operation_fields[] = {
    OPERATION(COMPUTE_TYPE, compute_type),
    OPERATION(SCALE_TYPE, scale_type),
    OPERATION(POINTER_MODE, pointer_mode),
    OPERATION(TRANSA, a_operation),
    OPERATION(TRANSB, b_operation),
    OPERATION(TRANSC, c_operation),
    OPERATION(EPILOGUE, epilogue),
    OPERATION(BIAS_POINTER, bias),
    OPERATION(BIAS_BATCH_STRIDE, bias_batch_step),
    OPERATION(BIAS_DATA_TYPE, bias_type),
    OPERATION(SM_COUNT_TARGET, multiprocessor_target),
    OPERATION(FAST_ACCUM, fast_accumulation),
    OPERATION(A_SCALE_POINTER, a_scale),
    OPERATION(B_SCALE_POINTER, b_scale),
    OPERATION(A_SCALE_MODE, a_scale_mode),
    OPERATION(B_SCALE_MODE, b_scale_mode),
    OPERATION(C_SCALE_POINTER, c_scale),
    OPERATION(D_SCALE_POINTER, d_scale),
    OPERATION(AMAX_D_POINTER, d_maximum),
    OPERATION(EPILOGUE_AUX_POINTER, auxiliary),
    OPERATION(EPILOGUE_AUX_LD, auxiliary_leading),
    OPERATION(EPILOGUE_AUX_BATCH_STRIDE, auxiliary_batch_step),
    OPERATION(EPILOGUE_AUX_DATA_TYPE, auxiliary_type),
    OPERATION(EPILOGUE_AUX_SCALE_POINTER, auxiliary_scale),
    OPERATION(EPILOGUE_AUX_AMAX_POINTER, auxiliary_maximum),
    {0},
};

static const struct field preference_fields[] = {
    PREFERENCE(SEARCH_MODE, search_mode),
    PREFERENCE(MAX_WORKSPACE_BYTES, workspace_bytes),
    PREFERENCE(REDUCTION_SCHEME_MASK, reduction_mask),
    PREFERENCE(MIN_ALIGNMENT_A_BYTES, alignments[0]),
    PREFERENCE(MIN_ALIGNMENT_B_BYTES, alignments[1]),
    PREFERENCE(MIN_ALIGNMENT_C_BYTES, alignments[2]),
    PREFERENCE(MIN_ALIGNMENT_D_BYTES, alignments[3]),
    PREFERENCE(MAX_WAVES_COUNT, waves),
    PREFERENCE(IMPL_MASK, implementation_mask),
    {0},
};

static cublasStatus_t find_field(const char *function, int attribute, const struct field **field)
{
    for (; (*field)->size > 0; ++*field) {
        if ((*field)->attribute == attribute) {
            return CUBLAS_STATUS_SUCCESS;
        }
    }
    sim_say("%s: attribute %d is not implemented by the simulator", function, attribute);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

static cublasStatus_t set(const char *function, const struct field *field, void *descriptor,
                          int attribute, const void *value, size_t size)
{
    TRY(find_field(function, attribute, &field));
    REQUIRE(descriptor != NULL && value != NULL && size == field->size);
    memcpy((char *)descriptor + field->offset, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

/* A size of zero asks for the size. */
static cublasStatus_t get(const char *function, const struct field *field, const void *descriptor,
                          int attribute, void *value, size_t size, size_t *written)
{
    TRY(find_field(function, attribute, &field));
    REQUIRE(descriptor != NULL &&
            (size == 0 ? written != NULL : value != NULL && size == field->size));
    if (size > 0) {
        memcpy(value, (const char *)descriptor + field->offset, size);
    }
    if (written != NULL) {
        *written = field->size;
    }
    return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_DESCRIPTOR(NAME, ATTRIBUTE_TYPE, FIELDS)                                           \
    cublasStatus_t NAME##SetAttribute(NAME##_t descriptor, ATTRIBUTE_TYPE attribute,              \
                                      const void *value, size_t size)                             \
    {                                                                                             \
        return set(__func__, FIELDS, descriptor, attribute, value, size);                         \
    }                                                                                             \
    cublasStatus_t NAME##GetAttribute(NAME##_t descriptor, ATTRIBUTE_TYPE attribute, void *value, \
                                      size_t size, size_t *written)                               \
    {                                                                                             \
        return get(__func__, FIELDS, descriptor, attribute, value, size, written);                \
    }                                                                                             \
    cublasStatus_t NAME##Destroy(NAME##_t descriptor)                                             \
    {                                                                                             \
        free(descriptor);                                                                         \
        return CUBLAS_STATUS_SUCCESS;                                                             \
    }

DEFINE_DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, layout_fields)
DEFINE_DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, operation_fields)
DEFINE_DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t, preference_fields)

static cublasStatus_t initialise(void *descriptor, size_t room, const void *value, size_t size)
{
    if (descriptor == NULL || room < size) {
        return CUBLAS_STATUS_ALLOC_FAILED;
    }
    memcpy(descriptor, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t descriptor, size_t room,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading)
{
    struct lt_layout layout = {type, CUBLASLT_ORDER_COL, rows, columns, leading, .batch_count = 1};
    return initialise(descriptor, room, &layout, sizeof layout);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *descriptor, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading)
{
    REQUIRE(descriptor != NULL);
    *descriptor = sim_allocate(sizeof **descriptor);
    return cublasLtMatrixLayoutInit(*descriptor, type, rows, columns, leading);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor, size_t room,
                                               cublasComputeType_t compute_type,
                                               cudaDataType scale_type)
{
    struct lt_operation operation = {
        .compute_type = (int32_t)compute_type,
        .scale_type = (int32_t)scale_type,
        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
        .bias_type = -1,
        .auxiliary_type = -1,
    };
    return initialise(descriptor, room, &operation, sizeof operation);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *descriptor,
                                        cublasComputeType_t compute_type, cudaDataType scale_type)
{
    REQUIRE(descriptor != NULL);
    *descriptor = sim_allocate(sizeof **descriptor);
    return cublasLtMatmulDescInit(*descriptor, compute_type, scale_type);
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t descriptor,
                                                     size_t room)
{
    struct lt_preference preference = {
        .implementation_mask = UINT64_MAX,
        .reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK,
        .alignments = {DEFAULT_ALIGNMENT, DEFAULT_ALIGNMENT, DEFAULT_ALIGNMENT, DEFAULT_ALIGNMENT},
    };
    return initialise(descriptor, room, &preference, sizeof preference);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *descriptor)
{
    REQUIRE(descriptor != NULL);
    *descriptor = sim_allocate(sizeof **descriptor);
    return cublasLtMatmulPreferenceInit(*descriptor);
}
