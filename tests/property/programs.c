/*
 * Runs the programs with seeds from FIRST_SEED on, PROGRAM_COUNT of them, and prints a JSON line
 * for each: a hash of its final memory, and the oracle's races.
 *
 * The guard tells findings apart by their stacks. So each step is called through four functions
 * whose names spell the program's index and its own in hexadecimal.
 */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/property/program.h"
#include "tests/scenarios/scenario.h"

enum {
    DECIMAL = 10,
    MARK_BASE = 16,
    MARK_LIMIT = MARK_BASE * MARK_BASE * MARK_BASE * MARK_BASE
};

static struct program program;
static int current_step;
static int current_mark;
static sem_t has_step;
static sem_t has_performed;

typedef void mark_function(int digits);
static mark_function *const MARKS[MARK_BASE];

/* The digits go from the lowest up, and end with a 1 that is not one of them. */
#define DEFINE_MARK(digit)                                       \
    static void mark_##digit(int digits)                         \
    {                                                            \
        if (digits == 1) {                                       \
            perform(&program.steps[current_step], current_step); \
        } else {                                                 \
            MARKS[digits % MARK_BASE](digits / MARK_BASE);       \
        }                                                        \
    }
#define LIST_MARK(digit) mark_##digit,
// clang-format off
#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(a) X(b) X(c) X(d) X(e) X(f)

EACH_DIGIT(DEFINE_MARK)
static mark_function *const MARKS[MARK_BASE] = {EACH_DIGIT(LIST_MARK)};
// clang-format on

static void perform_marked(void)
{
    MARKS[current_mark % MARK_BASE]((MARK_LIMIT + current_mark) / MARK_BASE);
}

static void *serve_as_second_thread(void *unused)
{
    while (sem_wait(&has_step) == 0) {
        perform_marked();
        sem_post(&has_performed);
    }
    return unused;
}

static void run_program(int index)
{
    for (current_step = 0; current_step < program.count; current_step++) {
        current_mark = index * MAX_STEPS + current_step;
        if (program.steps[current_step].is_on_second_thread) {
            CHECK(sem_post(&has_step));
            CHECK(sem_wait(&has_performed));
        } else {
            perform_marked();
        }
    }
}

/* Each is the earlier step, the later one, and whether either is a kernel. */
static void print_races(const char *field, bool do_queries_order)
{
    uint64_t races[MAX_STEPS];
    const char *separator = "";
    find_races(&program, do_queries_order, races);
    printf(", \"%s\": [", field);
    for (int later = 0; later < program.count; later++) {
        for (int earlier = 0; earlier < later; earlier++) {
            if (races[later] >> earlier & 1) {
                bool has_kernel =
                    program.steps[earlier].kind == KERNEL || program.steps[later].kind == KERNEL;
                printf("%s[%d, %d, %d]", separator, earlier, later, has_kernel);
                separator = ", ";
            }
        }
    }
    printf("]");
}

SCENARIO(random_programs)
{
    uint64_t first_seed = strtoull(required_variable("FIRST_SEED"), NULL, DECIMAL);
    long count = strtol(required_variable("PROGRAM_COUNT"), NULL, DECIMAL);
    EXPECT(count <= MARK_LIMIT / MAX_STEPS);
    pthread_t second_thread;
    CHECK(sem_init(&has_step, 0, 0));
    CHECK(sem_init(&has_performed, 0, 0));
    CHECK(pthread_create(&second_thread, NULL, serve_as_second_thread, NULL));
    open_devices();
    for (int index = 0; index < count; index++) {
        generate(first_seed + index, &program);
        reset_memory();
        run_program(index);
        printf("{\"steps\": %d, \"memory\": \"%" PRIx64 "\"", program.count,
               finish_and_hash_memory());
        print_races("races", true);
        print_races("races_but_for_queries", false);
        puts("}");
    }
}
