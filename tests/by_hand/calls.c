/* Uses each function of guard.h, well and badly. */
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/guard.h"
#include "tests/by_hand/faults.h"

enum {
    MANY = 25000,
    VERY_DEEP = 1000,
    NAME_SIZE = 64,
    SLACK_BYTES = 1 << 16
};

SCENARIO(checked_overflow)
{
    set_up();
    guard_step();
    guard_step();
    overflow(stream_a);
    char label[] = "sums";
    guard_check(z, is_fixed() ? BAD_INDEX : COUNT, GUARD_FLOAT32, stream_a, label);
    memset(label, '?', strlen(label));
    CHECK(cudaDeviceSynchronize());
}

/* Only a check on the very stream that makes the inf is sure to come after it. */
SCENARIO(checked_on_null_stream)
{
    set_up();
    overflow(NULL);
    guard_check(z, COUNT, GUARD_FLOAT32, NULL, "sums");
    CHECK(cudaDeviceSynchronize());
}

SCENARIO(checked_upload)
{
    set_up();
    pinned[BAD_INDEX] = INFINITY;
    copy(x, pinned, BYTES, stream_a);
    guard_check(x, COUNT, GUARD_FLOAT32, stream_a, "batch");
    CHECK(cudaDeviceSynchronize());
}

SCENARIO(uncheckable)
{
    set_up();
    for (int round = 0; round < ROUNDS; round++) {
        guard_check(pinned, COUNT, GUARD_FLOAT32, stream_a, "pinned");
        guard_check(NULL, COUNT, GUARD_FLOAT32, stream_a, NULL);
        guard_check(x, COUNT + 1, GUARD_FLOAT32, stream_a, "long");
        guard_check(x, SIZE_MAX / sizeof(float) + 2, GUARD_FLOAT32, stream_a, "wrapping");
        guard_check((char *)x + 1, 1, GUARD_FLOAT32, stream_a, "misaligned");
        guard_check(x, COUNT, 0, stream_a, "untyped");
        guard_check(NULL, 0, GUARD_FLOAT32, stream_a, "empty");
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
}

SCENARIO(nested_regions)
{
    guard_region_end();
    guard_region_begin("outer");
    set_up();
    guard_region_begin(NULL);
    guard_region_begin("inner");
    race();
    guard_region_end();
    guard_region_end();
    race();
    run_in_thread(race);
    for (int i = 0; i < VERY_DEEP; i++) {
        guard_region_begin("deep");
    }
    for (int i = 0; i < VERY_DEEP; i++) {
        guard_region_end();
    }
    race();
    guard_region_end();
    guard_region_end();
    race();
}

SCENARIO(ignored_faults)
{
    set_up();
    guard_ignore_end();
    guard_ignore_begin();
    guard_ignore_begin();
    guard_ignore_end();
    race();
    overflow(stream_a);
    guard_ignore_end();
    guard_check(z, COUNT, GUARD_FLOAT32, stream_a, "sums");
    CHECK(cudaDeviceSynchronize());
    guard_region_begin("heeded");
    race();
}

/* With letters for digits, no two names look alike. */
static void use_names(int first, char zero)
{
    for (int i = first; i < first + MANY; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof(name), "step %d", i);
        for (char *digit = name + strlen("step "); *digit != '\0'; digit++) {
            *digit = (char)(*digit - '0' + zero);
        }
        guard_region_begin(name);
        CHECK(cudaMemsetAsync(z, 0, sizeof(float), stream_a));
        guard_region_end();
        CHECK(cudaStreamSynchronize(stream_a));
    }
}

SCENARIO(endless_names)
{
    set_up();
    use_names(0, '0');
    guard_region_begin("step 99999999");
    race();
    guard_region_end();
    use_names(0, 'a');
    size_t before = mallinfo2().uordblks;
    use_names(MANY, 'a');
    EXPECT(mallinfo2().uordblks < before + SLACK_BYTES);
    guard_region_begin("late");
    race();
}

/* The error comes in the middle of the file. With "fixed" the program leaves it open, and exits. */
SCENARIO(error_while_writing)
{
    set_up();
    FILE *file = fopen(getenv("CHECKPOINT"), "w");
    EXPECT(file != NULL && fputs("first half, ", file) >= 0);
    race();
    EXPECT(fputs("second half", file) >= 0);
    if (!is_fixed()) {
        EXPECT(fclose(file) == 0);
        pause();
    }
}

SCENARIO(forked_child)
{
    set_up();
    guard_region_begin("parent");
    pid_t child = fork();
    if (child == 0) {
        guard_step();
        guard_check(x, COUNT, GUARD_FLOAT32, stream_a, "in the child");
        guard_region_end();
        exit(EXIT_SUCCESS);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    race();
}
