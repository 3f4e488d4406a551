/* Scenarios with cuDNN. Plans are made first, since making one may wait for the device. */
#include <malloc.h>
#include <stdio.h>

#include "tests/scenarios/convolution.h"

enum {
    NAN_BYTE = 0xff,
    HALF_INF = 0x7c00,
    /* As both bytes of an fp16 number: 203.25, four of whose squares pass 65,504, and 1.06. */
    LARGE_BYTE = 0x5a,
    SMALL_BYTE = 0x3c,
    MESSAGE_SIZE = 1024,
    PLANS_IN_A_BATCH = 500,
    BATCHES = 3,
};

static const struct plan_options PLAIN = {.type = CUDNN_DATA_FLOAT};

static float first_of(const float *buffer)
{
    return *(const float *)download(buffer, sizeof(float), stream_a);
}

REPEATED(copy_then_convolution)
{
    struct plan plan = make_plan(PLAIN, NULL);
    copy(x, pinned, BYTES, stream_a);
    wait_if_fixed(stream_b, stream_a);
    CHECK(convolve(plan, (struct operands){x, y, z}, stream_b));
}

REPEATED(convolution_then_copy)
{
    CHECK(convolve(make_plan(PLAIN, NULL), (struct operands){x, y, z}, stream_a));
    wait_if_fixed(stream_b, stream_a);
    copy(pinned, z, BYTES, stream_b);
}

static void convolve_into_both_halves(struct plan first, struct plan second)
{
    CHECK(convolve(first, (struct operands){x, y, z}, stream_a));
    wait_if_fixed(stream_b, stream_a);
    CHECK(convolve(second, (struct operands){x, y, z + IMAGE}, stream_b));
}

REPEATED(convolutions_into_interleaved_images)
{
    convolve_into_both_halves(make_plan(PLAIN, NULL), make_plan(PLAIN, NULL));
}

REPEATED(convolutions_share_a_workspace)
{
    struct plan plan = make_plan(PLAIN, NULL);
    convolve_into_both_halves(plan, plan);
}

REPEATED(convolution_overflows)
{
    struct plan plan = make_plan((struct plan_options){.type = CUDNN_DATA_HALF}, NULL);
    CHECK(cudaMemsetAsync(x, is_fixed() ? SMALL_BYTE : LARGE_BYTE, BYTES, stream_a));
    copy(y, x, BYTES, stream_a);
    CHECK(convolve(plan, (struct operands){x, y, z}, stream_a));
    const uint16_t *result = download(z, IMAGE * sizeof(*result), stream_a);
    EXPECT((result[0] != HALF_INF) == is_fixed());
}

REPEATED(garbage_output_with_beta_zero)
{
    struct plan plan = make_plan(PLAIN, NULL);
    CHECK(cudaMemsetAsync(z, NAN_BYTE, BYTES, stream_a));
    CHECK(convolve(plan, (struct operands){x, y, z}, stream_a));
    EXPECT(first_of(z) == CHANNELS);
}

SCENARIO(convolution_accumulates)
{
    set_up();
    struct plan plan = make_plan((struct plan_options){CUDNN_DATA_FLOAT, .beta = 2}, NULL);
    CHECK(convolve(plan, (struct operands){x, y, z}, stream_a));
    EXPECT(first_of(z) == CHANNELS + 2);
}

/* What the guard knew of the output must not outlast an op that it cannot describe. */
SCENARIO(unknown_plan_overwrites_nans)
{
    set_up();
    struct plan known = make_plan(PLAIN, NULL);
    struct plan unknown =
        make_plan((struct plan_options){CUDNN_DATA_FLOAT, .hides_engine = true}, NULL);
    CHECK(cudaMemsetAsync(z, NAN_BYTE, BYTES, stream_a));
    CHECK(convolve(unknown, (struct operands){x, y, z}, stream_a));
    CHECK(convolve(known, (struct operands){z, y, x}, stream_a));
    EXPECT(first_of(x) == CHANNELS * CHANNELS);
}

static void print_outcome(cudnnStatus_t status)
{
    char message[MESSAGE_SIZE] = "";
    cudnnGetLastErrorString(message, sizeof(message));
    printf("%s [%s]\n", cudnnGetErrorString(status), message);
}

SCENARIO(refused_calls)
{
    set_up();
    struct plan plan = make_plan(PLAIN, NULL);
    cudnnHandle_t handle = cudnn_on(stream_a);
    const float one = 1;
    print_outcome(convolve(plan, (struct operands){x, y, z}, stream_a));
    print_outcome(convolve(plan, (struct operands){x, NULL, z}, stream_a));
    print_outcome(convolve(plan, (struct operands){x + 1, y, z}, stream_a));
    print_outcome(cudnnBackendExecute(NULL, NULL, NULL));
    print_outcome(cudnnBackendExecute(handle, plan.descriptor, plan.descriptor));
    print_outcome(cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, NULL));
    print_outcome(cudnnBackendSetAttribute(plan.descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS,
                                           CUDNN_TYPE_INT64, 1, NULL));
    print_outcome(
        cudnnConvolutionForward(handle, &one, NULL, x, NULL, y, NULL, 0, NULL, 0, NULL, NULL, z));
    print_outcome(cudnnScaleTensor(handle, NULL, z, &one));

    /* An error that has not been read yet survives calls that succeed. */
    cudnnStatus_t status = cudnnBackendFinalize(NULL);
    CHECK(convolve(make_plan(PLAIN, NULL), (struct operands){x, y, z}, stream_a));
    print_outcome(status);
}

/* Prints the bytes in use on the heap after each batch. */
SCENARIO(many_plans)
{
    set_up();
    void *workspace = make_plan(PLAIN, NULL).workspace;
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < PLANS_IN_A_BATCH; i++) {
            struct plan plan = make_plan(PLAIN, workspace);
            CHECK(convolve(plan, (struct operands){x, y, z}, stream_a));
            CHECK(cudaStreamSynchronize(stream_a));
            destroy_plan(plan);
        }
        printf("%zu\n", mallinfo2().uordblks);
    }
}
