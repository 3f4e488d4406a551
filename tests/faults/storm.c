#include "tests/faults/storm.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/scenarios/world.h"

enum {
    DECIMAL = 10,
    TURNS = 4,
    LEVELS = 5,
    PATHS = TURNS * TURNS * TURNS * TURNS * TURNS,
    ROUNDS_PER_RACE = 40,
    RACE_LIMIT = PATHS * PATHS
};

/* Each path gives the call another stack. */
// NOLINTBEGIN(bugprone-branch-clone)
static void clear_by_path(unsigned path, int levels, cudaStream_t stream)
{
    if (levels == 0) {
        CHECK(cudaMemsetAsync(x, 0, sizeof(*x), stream));
    } else if (path % TURNS == 0) {
        clear_by_path(path / TURNS, levels - 1, stream);
    } else if (path % TURNS == 1) {
        clear_by_path(path / TURNS, levels - 1, stream);
    } else if (path % TURNS == 2) {
        clear_by_path(path / TURNS, levels - 1, stream);
    } else {
        clear_by_path(path / TURNS, levels - 1, stream);
    }
}
// NOLINTEND(bugprone-branch-clone)

void make_race(unsigned number)
{
    set_up();
    clear_by_path(number % PATHS, LEVELS, stream_a);
    /* Both sides change each time, or one wait would cure many and they would be one fault. */
    clear_by_path((number + number / PATHS) % PATHS, LEVELS, stream_b);
    CHECK(cudaDeviceSynchronize());
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Prints the bytes in use halfway and at the end. With the flag "alike", all races are one. */
SCENARIO(storm)
{
    unsigned count = (unsigned)strtoul(required_variable("RACE_COUNT"), NULL, DECIMAL);
    bool are_alike = has_flag("alike");
    for (unsigned made = 1; made <= count; made++) {
        make_race(are_alike ? 0 : made);
        if (made % (count / 2) == 0) {
            printf("%zu\n", heap_in_use());
        }
    }
}

/* The records of its collectives fill the log, which has to shed them. */
SCENARIO(storm_until_killed)
{
    for (unsigned made = 0; made < RACE_LIMIT; made++) {
        make_race(made);
        for (int i = 0; i < ROUNDS_PER_RACE; i++) {
            CHECK(ncclAllGather(y, z, 1 + i, ncclFloat, world().communicator, stream_c));
        }
    }
}
