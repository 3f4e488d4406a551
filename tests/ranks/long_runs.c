/* Healthy jobs that go on for SECONDS, for measuring what their logs cost. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/guard.h"
#include "tests/scenarios/world.h"

enum {
    DECIMAL = 10,
    COMMUNICATOR_LIMIT = 256,
    STEP_MICROSECONDS = 2000,
    STEERED_STEP_MILLISECONDS = 50,
    STEPS_BETWEEN_PAUSES = 100,
    PAUSE_MICROSECONDS = 700000
};

static long number(const char *variable)
{
    return strtol(required_variable(variable), NULL, DECIMAL);
}

static void reduce_on(ncclComm_t communicator)
{
    CHECK(ncclAllReduce(x, y, COUNT, ncclFloat, ncclSum, communicator, stream_a));
}

static void run_step(const ncclComm_t *communicators, long count, bool is_absent)
{
    guard_step();
    launch_scale(z, x, 1, COUNT, stream_a);
    for (long i = 0; i < count; i++) {
        if (is_absent && i == count / 2) {
            getchar();
        }
        reduce_on(communicators[i]);
    }
    CHECK(cudaDeviceSynchronize());
}

static long split_into(ncclComm_t communicators[COMMUNICATOR_LIMIT])
{
    long count = number("COMMUNICATORS");
    EXPECT(count <= COMMUNICATOR_LIMIT);
    for (long i = 0; i < count; i++) {
        communicators[i] = i == 0 ? world().communicator : split_world(0);
    }
    return count;
}

/* With "pauses" the host stands still now and then. With "churns" each step has a communicator. */
SCENARIO(steady)
{
    ncclComm_t communicators[COMMUNICATOR_LIMIT];
    long count = split_into(communicators);
    time_t end = time(NULL) + number("SECONDS");
    for (long step = 1; time(NULL) <= end; step++) {
        run_step(communicators, count, false);
        if (has_flag("churns")) {
            ncclComm_t brief = split_world(0);
            reduce_on(brief);
            CHECK(cudaDeviceSynchronize());
            CHECK(ncclCommDestroy(brief));
        }
        bool pauses = has_flag("pauses") && step % STEPS_BETWEEN_PAUSES == 0;
        usleep(pauses ? PAUSE_MICROSECONDS : STEP_MICROSECONDS);
    }
}

/* A 1 from any rank whose input has ended. */
static bool has_any_input_ended(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    launch_fill(z, (float)poll(&input, 1, STEERED_STEP_MILLISECONDS), 1, stream_a);
    CHECK(ncclAllReduce(z, z, 1, ncclFloat, ncclSum, world().communicator, stream_a));
    return *(const float *)download(z, sizeof(float), stream_a) > 0;
}

/* It goes on until its input ends. With "stepless" it does not tell of its steps. */
SCENARIO(steered)
{
    world();
    do {
        if (!has_flag("stepless")) {
            guard_step();
        }
        for (long i = number("OPS"); i > 0; i--) {
            launch_scale(x, y, 1, 1, stream_a);
        }
    } while (!has_any_input_ended());
}

/* After STEPS at full speed, rank 1 stops halfway through its communicators. */
SCENARIO(hang_after_many_steps)
{
    ncclComm_t communicators[COMMUNICATOR_LIMIT];
    long count = split_into(communicators);
    for (long step = number("STEPS"); step > 0; step--) {
        run_step(communicators, count, false);
    }
    puts("paused");
    fflush(stdout);
    run_step(communicators, count, world().rank == 1);
}

/* The files take whatever numbers are free, while the guard's threads write the log. */
SCENARIO(closes_all_descriptors)
{
    world();
    time_t end = time(NULL) + number("SECONDS");
    const char *path = required_variable("OWN_FILE");
    while (time(NULL) <= end) {
        closefrom(STDERR_FILENO + 1);
        FILE *own = fopen(path, "ae");
        EXPECT(own != NULL && fileno(own) == STDERR_FILENO + 1);
        launch_scale(z, x, 1, COUNT, stream_a);
        CHECK(cudaDeviceSynchronize());
        CHECK(fclose(own));
    }
    _exit(EXIT_SUCCESS);
}
