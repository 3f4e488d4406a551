/* Writes to a buffer that has been scanned, by work that does not name it. */
#include <cuda.h>
#include <dlfcn.h>
#include <float.h>
#include <math.h>

#include "tests/scenarios/fixture.h"

static float radicand(void)
{
    return is_fixed() ? 1 : -1;
}

/* With the flag "direct", x goes to the host as it is. Otherwise an innocent kernel comes first. */
static void pass_x_on(void)
{
    const float *result = x;
    if (!has_flag("direct")) {
        launch_scale(x, y, 2, COUNT, stream_a);
        result = y;
    }
    EXPECT((bool)isnan(*(const float *)download(result, BYTES, stream_a)) == !is_fixed());
}

static void *table_with_scanned_x(void)
{
    set_up();
    void *table = new_buffer(sizeof(x));
    copy(table, (const void *)&x, sizeof(x), stream_a);
    launch_fill(x, 1, COUNT, stream_a);
    return table;
}

SCENARIO(root_through_pointers)
{
    void *table = table_with_scanned_x();
    launch_root_through_pointers((float **)table, radicand(), stream_a);
    pass_x_on();
}

SCENARIO(root_through_integers)
{
    void *table = table_with_scanned_x();
    launch_root_through_integers(table, radicand(), stream_a);
    pass_x_on();
}

SCENARIO(root_through_struct)
{
    void *table = table_with_scanned_x();
    launch_root_through_struct((float **)table, radicand(), stream_a);
    pass_x_on();
}

SCENARIO(nccl_root)
{
    set_up();
    launch_fill(x, 1, COUNT, stream_a);
    launch_nccl_root(x, radicand(), stream_a);
    pass_x_on();
}

/* With the flag "fixed" no later kernel is given x to write, and the old inf is surely the one. */
SCENARIO(inf_over_an_old_one)
{
    set_up();
    launch_fill(z, FLT_MAX, COUNT, stream_a);
    launch_scale(z, x, 2, COUNT, stream_a);
    if (!is_fixed()) {
        launch_add(z, z, x, COUNT, stream_a);
    }
    EXPECT(isinf(*(const float *)download(x, BYTES, stream_a)));
}

/* The garbage behind the written half is no write of the kernel's. */
SCENARIO(padding_after_a_table)
{
    void *table = table_with_scanned_x();
    float *bucket = new_buffer(BYTES);
    copy(bucket, y, BYTES / 2, stream_a);
    for (int round = 0; round < ROUNDS; round++) {
        launch_root_through_pointers((float **)table, 1, stream_a);
        EXPECT(*(const float *)download(bucket, BYTES, stream_a) == 1);
    }
}

/* dlvsym goes past the guard, so it sees as little of this write as of a peer's. */
static void write_as_a_peer(float value)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *(*look_up)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
    __typeof__(cuMemcpyHtoD) *upload = look_up(driver, "cuMemcpyHtoD_v2");
    *pinned = value;
    CHECK(upload((CUdeviceptr)x, pinned, sizeof(value)));
}

/* A network card is given memory in this way. With the flag "late", x has been scanned by then. */
SCENARIO(peer_writes_to_shared_memory)
{
    unsigned is_on = 1;
    set_up();
    if (has_flag("late")) {
        launch_fill(x, 1, COUNT, stream_a);
    }
    CHECK(cuPointerSetAttribute(&is_on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)x));
    if (!has_flag("late")) {
        launch_fill(x, 1, COUNT, stream_a);
    }
    CHECK(cudaDeviceSynchronize());
    write_as_a_peer(is_fixed() ? 1 : NAN);
    pass_x_on();
}
