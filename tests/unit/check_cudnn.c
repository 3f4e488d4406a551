/* Footprints of the cuDNN graphs that the simulator does not run, from their descriptors alone. */
#include "interpose/cudnn/descriptors.h"
#include "reducers/engine.h"
#include "reducers/memory/memory.h"
#include "tests/unit/fixture.h"

enum {
    MAX_DESCRIPTORS = 64,
    MAX_TENSORS = 8,
    ROWS = 6,
    COLUMNS = 5,
    SPACING = 1 << 12, /* tensor N lies at N times this */
    MATRIX_BYTES = sizeof(float) * ROWS * COLUMNS,
};

/* The tests have one thread. */
struct memory_facts engine_memory_at(struct range range)
{
    return memory_facts_of(range);
}

#define SET(descriptor, name, type, count, elements) \
    descriptor_was_given(                            \
        descriptor, (struct attribute){CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, elements})
#define LINK(descriptor, name, child) SET(descriptor, name, BACKEND_DESCRIPTOR, 1, &(void *){child})
#define CREATE(type) create(CUDNN_BACKEND_##type##_DESCRIPTOR)

static void *create(cudnnBackendDescriptorType_t type)
{
    static char handles[MAX_DESCRIPTORS];
    static size_t count;
    ck_assert_uint_lt(count, MAX_DESCRIPTORS);
    descriptor_created(&handles[count], type);
    return &handles[count++];
}

static void *tensor(int64_t id, int64_t columns)
{
    const int64_t sizes[] = {1, ROWS, columns};
    const int64_t strides[] = {ROWS * columns, columns, 1};
    void *made = CREATE(TENSOR);
    SET(made, TENSOR_UNIQUE_ID, INT64, 1, &id);
    SET(made, TENSOR_DATA_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    SET(made, TENSOR_DIMENSIONS, INT64, COUNT_OF(sizes), sizes);
    SET(made, TENSOR_STRIDES, INT64, COUNT_OF(strides), strides);
    return made;
}

static void *plan_of(void *operation)
{
    void *graph = CREATE(OPERATIONGRAPH);
    void *engine = CREATE(ENGINE);
    void *config = CREATE(ENGINECFG);
    void *plan = CREATE(EXECUTION_PLAN);
    LINK(graph, OPERATIONGRAPH_OPS, operation);
    LINK(engine, ENGINE_OPERATION_GRAPH, graph);
    LINK(config, ENGINECFG_ENGINE, engine);
    LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG, config);
    return plan;
}

/* Gives ids 1 to `count` an allocation each. */
static void *pack_of(int64_t count)
{
    int64_t ids[MAX_TENSORS];
    uint64_t addresses[MAX_TENSORS];
    for (int64_t i = 0; i < count; i++) {
        ids[i] = i + 1;
        addresses[i] = (uint64_t)ids[i] * SPACING;
        memory_add((struct range){addresses[i], addresses[i] + SPACING}, MEMORY_DEVICE,
                   test_context(), NULL);
    }
    void *pack = CREATE(VARIANT_PACK);
    SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, count, ids);
    SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, addresses);
    return pack;
}

/* A letter for each access: Reads, Writes or Updates, in lower case if it holds no floats.
 * P is a read that may be of a part. */
static struct op assert_accesses(void *plan, void *pack, const char *expected)
{
    static struct op op;
    char letters[MAX_TENSORS + 1] = "";
    op_reset(&op);
    plan_describe(plan, pack, &op);
    for (size_t i = 0; i < op.access_count; i++) {
        const struct access *access = &op.accesses[i];
        const char *alphabet = access->certainty != CERTAINTY_EXACT ? "????"
                               : dtype_is_float(access->dtype)      ? "-RWU"
                                                                    : "-rwu";
        letters[i] =
            (access->certainty == CERTAINTY_WINDOWED ? "-P??" : alphabet)[access->direction];
    }
    ck_assert_str_eq(letters, expected);
    ck_assert_int_eq(op.has_unseen_inputs, expected[0] == '?' || expected[0] == '\0');
    return op;
}

static void *norm(cudnnBackendNormFwdPhase_t phase, void *x)
{
    void *epsilon = tensor(4, 1);
    SET(epsilon, TENSOR_IS_BY_VALUE, BOOLEAN, 1, &(bool){true});
    void *operation = CREATE(OPERATION_NORM_FORWARD);
    LINK(operation, OPERATION_NORM_FWD_XDESC, x);
    LINK(operation, OPERATION_NORM_FWD_MEAN_DESC, tensor(2, 1));
    LINK(operation, OPERATION_NORM_FWD_YDESC, tensor(3, COLUMNS));
    LINK(operation, OPERATION_NORM_FWD_EPSILON_DESC, epsilon);
    SET(operation, OPERATION_NORM_FWD_PHASE, NORM_FWD_PHASE, 1, &phase);
    return operation;
}

static void *plain_norm(void)
{
    return norm(CUDNN_NORM_FWD_TRAINING, tensor(1, COLUMNS));
}

START_TEST(a_norm_writes_its_mean_in_training_and_reads_it_in_inference)
{
    void *pack = pack_of(4);
    struct op op = assert_accesses(plan_of(plain_norm()), pack, "RWW");
    ck_assert_str_eq(op.name, "cudnnBackendExecute<norm>");
    ck_assert_uint_eq(op.accesses[2].view.base, (uint64_t)3 * SPACING);
    ck_assert_uint_eq(view_size(&op.accesses[2].view), MATRIX_BYTES);
    assert_accesses(plan_of(norm(CUDNN_NORM_FWD_INFERENCE, tensor(1, COLUMNS))), pack, "RRW");
}
END_TEST

START_TEST(a_running_mean_with_one_id_is_updated)
{
    void *operation = CREATE(OPERATION_NORM_FORWARD);
    LINK(operation, OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC, tensor(1, 1));
    LINK(operation, OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, tensor(1, 1));
    assert_accesses(plan_of(operation), pack_of(1), "U");
}
END_TEST

START_TEST(an_attribute_that_is_set_again_replaces_its_tensor)
{
    void *operation = plain_norm();
    LINK(operation, OPERATION_NORM_FWD_XDESC, tensor(4, COLUMNS));
    struct op op = assert_accesses(plan_of(operation), pack_of(4), "WWR");
    ck_assert_uint_eq(op.accesses[2].view.base, (uint64_t)4 * SPACING);
}
END_TEST

static void *attention(void)
{
    void *operation = CREATE(OPERATION_SDPA_FWD);
    LINK(operation, OPERATION_SDPA_FWD_QDESC, tensor(1, COLUMNS));
    LINK(operation, OPERATION_SDPA_FWD_ODESC, tensor(2, COLUMNS));
    LINK(operation, OPERATION_SDPA_FWD_STATSDESC, tensor(3, 1));
    return operation;
}

START_TEST(attention_expects_masks_and_its_statistics_are_not_followed)
{
    void *pack = pack_of(3);
    ck_assert_int_eq(assert_accesses(plan_of(attention()), pack, "PWw").effect, EFFECT_SOFTMAX);

    void *backward = CREATE(OPERATION_SDPA_BWD);
    LINK(backward, OPERATION_SDPA_BWD_DODDESC, tensor(1, COLUMNS));
    LINK(backward, OPERATION_SDPA_BWD_DQDESC, tensor(2, COLUMNS));
    LINK(backward, OPERATION_SDPA_BWD_STATSDESC, tensor(3, 1));
    ck_assert_int_eq(assert_accesses(plan_of(backward), pack, "PWr").effect, EFFECT_SOFTMAX);
}
END_TEST

static void *convolution(int64_t output_width)
{
    void *operation = CREATE(OPERATION_CONVOLUTION_FORWARD);
    LINK(operation, OPERATION_CONVOLUTION_FORWARD_X, tensor(1, COLUMNS));
    LINK(operation, OPERATION_CONVOLUTION_FORWARD_W, tensor(2, 2));
    LINK(operation, OPERATION_CONVOLUTION_FORWARD_Y, tensor(3, output_width));
    return operation;
}

START_TEST(a_strided_convolution_may_read_only_a_part_of_its_input)
{
    void *pack = pack_of(3);
    assert_accesses(plan_of(convolution(COLUMNS - 1)), pack, "RRW");
    assert_accesses(plan_of(convolution(COLUMNS / 2)), pack, "PRW");
}
END_TEST

START_TEST(extents_that_lie_in_device_memory_make_an_unknown_op)
{
    void *pack = pack_of(4);
    void *padded = attention();
    LINK(padded, OPERATION_SDPA_FWD_SEQ_LEN_QDESC, tensor(4, 1));
    assert_accesses(plan_of(padded), pack, "????");

    void *ragged = tensor(1, COLUMNS);
    LINK(ragged, TENSOR_RAGGED_OFFSET_DESC, tensor(4, 1));
    assert_accesses(plan_of(norm(CUDNN_NORM_FWD_TRAINING, ragged)), pack, "????");
}
END_TEST

START_TEST(packed_and_vectorised_elements_make_an_unknown_op)
{
    void *pack = pack_of(3);
    void *nibbles = tensor(1, COLUMNS);
    SET(nibbles, TENSOR_DATA_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FP4_E2M1});
    assert_accesses(plan_of(norm(CUDNN_NORM_FWD_TRAINING, nibbles)), pack, "???");

    void *vectors = tensor(1, COLUMNS);
    SET(vectors, TENSOR_VECTOR_COUNT, INT64, 1, &(int64_t){4});
    assert_accesses(plan_of(norm(CUDNN_NORM_FWD_TRAINING, vectors)), pack, "???");
}
END_TEST

START_TEST(a_loaded_plan_or_a_pack_that_does_not_fit_makes_an_unknown_op)
{
    void *plan = plan_of(plain_norm());
    void *reshaping = pack_of(3);
    SET(reshaping, VARIANT_PACK_OVERRIDE_UNIQUE_IDS, INT64, 1, &(int64_t){1});
    assert_accesses(plan, reshaping, "???");
    assert_accesses(plan, pack_of(2), "??");
    ck_assert(assert_accesses(plan, NULL, "").may_write_anywhere);

    assert_accesses(plan, pack_of(3), "RWW");
    SET(plan, EXECUTION_PLAN_JSON_REPRESENTATION, CHAR, sizeof("{}"), "{}");
    assert_accesses(plan, pack_of(3), "???");
}
END_TEST

START_TEST(an_address_that_is_used_again_remembers_nothing)
{
    void *plan = plan_of(plain_norm());
    descriptor_destroyed(plan);
    descriptor_created(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    assert_accesses(plan, pack_of(3), "???");
}
END_TEST

RUN_TESTS("cudnn", a_strided_convolution_may_read_only_a_part_of_its_input,
          a_norm_writes_its_mean_in_training_and_reads_it_in_inference,
          a_running_mean_with_one_id_is_updated, an_attribute_that_is_set_again_replaces_its_tensor,
          attention_expects_masks_and_its_statistics_are_not_followed,
          extents_that_lie_in_device_memory_make_an_unknown_op,
          packed_and_vectorised_elements_make_an_unknown_op,
          a_loaded_plan_or_a_pack_that_does_not_fit_makes_an_unknown_op,
          an_address_that_is_used_again_remembers_nothing)
