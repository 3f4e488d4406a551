/* Order made by a flag that a kernel or the host spins on. In faulty forms, none is in the way. */
#include <cuda.h>

#include "tests/scenarios/fixture.h"

static void produce(void)
{
    copy(x, pinned, BYTES, stream_a);
}

static void consume(void)
{
    copy(y, x, BYTES, stream_b);
}

static int *new_device_word(void)
{
    int *word = new_buffer(sizeof(*word));
    CHECK(cudaMemset(word, 0, sizeof(*word)));
    CHECK(cudaDeviceSynchronize());
    return word;
}

SCENARIO(kernel_spins_on_a_flag)
{
    set_up();
    int *flag = new_device_word();
    int *gave_up = new_device_word();
    produce();
    if (is_fixed()) {
        launch_raise(flag, stream_a);
        launch_spin(flag, gave_up, z, COUNT, stream_b);
    }
    consume();
}

SCENARIO(kernel_spins_ahead_of_its_flag)
{
    set_up();
    int *flag = new_device_word();
    int *gave_up = new_device_word();
    if (is_fixed()) {
        launch_spin(flag, gave_up, NULL, 0, stream_b);
    }
    consume();
    produce();
    launch_raise(flag, stream_a);
}

/* The host's loop is left out: the guard cannot see it, and a lazy device would never end it. */
static void through_the_host(void (*raise_flag)(int *flag, cudaStream_t stream))
{
    int *flag = NULL;
    set_up();
    CHECK(cudaMallocHost((void **)&flag, sizeof(*flag)));
    produce();
    raise_flag(flag, is_fixed() ? stream_a : stream_c);
    consume();
}

static void raise_by_copy(int *flag, cudaStream_t stream)
{
    copy(flag, z, sizeof(*flag), stream);
}

static void raise_by_word(int *flag, cudaStream_t stream)
{
    CHECK(cuStreamWriteValue32(stream, (CUdeviceptr)flag, 1, 0));
}

SCENARIO(host_spins_on_a_kernels_flag)
{
    through_the_host(launch_raise);
}

SCENARIO(host_spins_on_a_copied_flag)
{
    through_the_host(raise_by_copy);
}

SCENARIO(host_spins_on_a_written_word)
{
    through_the_host(raise_by_word);
}
