/* Order made by another rank, which answers on a second communicator. */
#include "tests/scenarios/world.h"

/* In the faulty form, the send comes too early for its answer to tell of the copy. */
SCENARIO(round_trip_through_a_peer)
{
    set_up();
    ncclComm_t there = world().communicator;
    ncclComm_t back = split_world(0);
    if (world().rank == 1) {
        CHECK(ncclRecv(z, HALF, ncclFloat, 0, there, stream_a));
        CHECK(ncclSend(z, HALF, ncclFloat, 0, back, stream_a));
    } else {
        if (is_fixed()) {
            copy(x, pinned, BYTES, stream_a);
        }
        CHECK(ncclSend(z, HALF, ncclFloat, 1, there, stream_a));
        if (!is_fixed()) {
            copy(x, pinned, BYTES, stream_a);
        }
        CHECK(ncclRecv(z + HALF, HALF, ncclFloat, 1, back, stream_b));
        copy(y, x, BYTES, stream_b);
    }
    CHECK(cudaDeviceSynchronize());
}
