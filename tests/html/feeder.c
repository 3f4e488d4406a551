/*
 * Feeds the step tally a made-up fp16 job of a thousand modules, quickly enough for a million
 * steps. Usage: feeder STEPS SKIP_PERIOD ERROR_STEP exit|die|shed. A period or step of 0 means
 * none. At its exit it prints what the heap has taken.
 */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "reducers/provenance/origin.h"
#include "reducers/values/step_tally.h"
#include "report/log/log_file.h"
#include "report/process.h"

enum {
    ARGUMENT_COUNT = 5,
    MODULE_COUNT = 1000,
    OPS_PER_STEP = 4,
    NAME_SIZE = 32,
    POLL_MICROSECONDS = 10000,
    STEPS_PER_POLL = 1000,
    SPIKE_STEP = 54321,
    SPIKE_MODULE = 777,
    ERROR_MODULE = 5,
    PASSING_LINES = 1 << 12,
    /* Bit patterns of fp16. */
    HALF_ONE = 0x3c00,
    HALF_40000 = 0x78e2,
    HALF_LIMIT = 0x7bff
};

static struct module modules[MODULE_COUNT];
static uint64_t op_index;

static void name_modules(void)
{
    for (size_t i = 0; i < MODULE_COUNT; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof(name), "layers.%zu", i);
        modules[i].path = heap_copy_string(name);
        modules[i].class_name = "Linear";
    }
}

static void feed(uint32_t step, size_t module, uint64_t abs_max, struct origin *origin)
{
    struct version version = {.dtype = DTYPE_F16, .has_result = true, .result.abs_max = abs_max};
    version.origins[BAD_INF] = origin;
    struct pending_op pending = {
        .label = {.step = step, .scope = {.phase = PHASE_FORWARD, .module = &modules[module]}},
        .index = ++op_index,
        .outputs = &(struct output){.version = &version, .is_sized = true},
        .output_count = 1,
    };
    step_tally_note(&pending);
}

static void feed_step(uint32_t step, uint32_t skip_period, uint32_t error_step)
{
    static struct origin error = {.producer.cause = CAUSE_COMPUTED, .is_error = true};
    for (size_t i = 0; i < OPS_PER_STEP; i++) {
        size_t module = ((size_t)step * OPS_PER_STEP + i) % MODULE_COUNT;
        feed(step, module, HALF_ONE + module, NULL);
    }
    feed(step, 0, HALF_LIMIT, NULL); /* a mask */
    if (step == SPIKE_STEP) {
        feed(step, SPIKE_MODULE, HALF_40000, NULL);
    }
    if (step == error_step) {
        error.producer.index = op_index + 1;
    }
    if (error_step != 0 && step >= error_step) {
        feed(step, ERROR_MODULE, HALF_ONE, &error);
    }
    if (skip_period != 0 && step % skip_period == 0) {
        step_tally_note_skip(step);
    }
}

static void wait_until_written(void)
{
    while (step_tally_news() != STEP_NEWS_NONE) {
        usleep(POLL_MICROSECONDS);
        process_write_progress();
    }
}

/* These lie ahead of the place of the newest steps, which moves when they are shed. */
static void add_passing_records(void)
{
    static const char LINE[] = "{\"type\":\"passing\"}\n";
    for (size_t i = 0; i < PASSING_LINES; i++) {
        log_append_as(LINE, strlen(LINE), LOG_PASSING);
    }
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, DECIMAL);
}

int main(int count, char **arguments)
{
    if (count != ARGUMENT_COUNT) {
        return EXIT_FAILURE;
    }
    uint32_t steps = number(arguments[1]);
    const char *ending = arguments[4];
    name_modules();
    process_begin();
    if (strcmp(ending, "shed") == 0) {
        add_passing_records();
        feed_step(1, 1, 0);
        wait_until_written();
        log_shed_old_records();
    }
    for (uint32_t step = 1; step <= steps; step++) {
        feed_step(step, number(arguments[2]), number(arguments[3]));
        if (step % STEPS_PER_POLL == 0) {
            process_write_progress();
        }
    }
    if (strcmp(ending, "exit") != 0) {
        wait_until_written();
        raise(SIGKILL);
    }
    process_end();
    malloc_stats();
    return EXIT_SUCCESS;
}
