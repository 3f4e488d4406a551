/* The host's races with transfers, and the healthy patterns that resemble them. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/guard.h"
#include "tests/host_access/buffers.h"

enum {
    THREADS = 4,
    MANY = 10000
};

static void print_device_value(const float *address)
{
    printf("%g\n", *(const float *)download(address, sizeof(float), stream_a));
}

REPEATED(race_read_at_once)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    finish_if_fixed();
    printf("%g\n", load(&buffer[HALF]));
}

REPEATED(race_read_after_wrong_event)
{
    float *buffer = new_pinned(BYTES);
    cudaEvent_t too_early = record_event(stream_a);
    start_download(buffer);
    CHECK(cudaEventSynchronize(is_fixed() ? record_event(stream_a) : too_early));
    CHECK(cudaEventSynchronize(record_event(stream_b)));
    printf("%g\n", load(buffer));
}

REPEATED(race_refill_during_upload)
{
    float *buffer = new_pinned(BYTES);
    start_upload(buffer);
    EXPECT(load(buffer) == 0);
    finish_if_fixed();
    store(buffer, 2);
    print_device_value(y);
}

REPEATED(race_write_during_download)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    finish_if_fixed();
    store(buffer, 2);
    finish();
    printf("%g\n", load(buffer));
}

REPEATED(race_read_after_neighbours)
{
    float *page = new_pinned(PAGE);
    float *buffer = &page[COUNT];
    start_download(buffer);
    store(&buffer[-1], 3);
    memset(&buffer[COUNT], 0, BYTES);
    EXPECT(load(&buffer[-1]) == 3 && load(&buffer[COUNT]) == 0);
    finish_if_fixed();
    printf("%g\n", load(&buffer[COUNT - 1]));
}

REPEATED(race_read_beside_a_finished_copy)
{
    float *page = new_pinned(PAGE);
    start_download(&page[COUNT]);
    copy(page, x, BYTES, stream_b);
    CHECK(cudaStreamSynchronize(stream_b));
    EXPECT(load(page) == 1);
    finish_if_fixed();
    printf("%g\n", load(&page[COUNT]));
}

REPEATED(race_read_of_a_pitched_row)
{
    float *rows = new_pinned(2 * BYTES);
    CHECK(cudaMemcpy2DAsync(rows, 2 * ROW_BYTES, x, ROW_BYTES, ROW_BYTES, SIDE, cudaMemcpyDefault,
                            stream_a));
    store(&rows[SIDE], 3);
    finish_if_fixed();
    printf("%g\n", load(&rows[2 * SIDE]));
}

static void fill_with_twos(void *buffer)
{
    for (int i = 0; i < COUNT; i++) {
        store((float *)buffer + i, 2);
    }
}

REPEATED(race_refill_after_a_host_function)
{
    float *buffer = new_pinned(BYTES);
    CHECK(cudaLaunchHostFunc(stream_a, fill_with_twos, buffer));
    start_upload(buffer);
    finish_if_fixed();
    store(buffer, 2);
    print_device_value(y);
}

static pthread_barrier_t start_line;

static void *load_with_others(void *address)
{
    pthread_barrier_wait(&start_line);
    for (int i = 0; i < SIDE; i++) {
        load((float *)address + i);
    }
    return NULL;
}

static void load_on_threads(float *buffer)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start_line, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, load_with_others, &buffer[i * SIDE]));
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL));
    }
    pthread_barrier_destroy(&start_line);
}

REPEATED(race_read_on_several_threads)
{
    float *page = new_pinned(PAGE);
    start_download(page);
    load_on_threads(&page[COUNT]);
    finish_if_fixed();
    load_on_threads(page);
}

REPEATED(healthy_polled_event)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    cudaEvent_t done = record_event(stream_a);
    while (cudaEventQuery(done) == cudaErrorNotReady) {
        cudaGetLastError();
    }
    EXPECT(load(buffer) == 1);
}

REPEATED(healthy_wait_through_another_stream_and_thread)
{
    float *buffer = new_pinned(BYTES);
    copy(buffer, x, BYTES, stream_b);
    wait_for(stream_a, stream_b);
    run_in_thread(finish);
    EXPECT(load(buffer) == 1);
}

REPEATED(healthy_blocking_and_pageable_copies)
{
    float *buffer = new_pinned(BYTES);
    float pageable[COUNT] = {0};
    CHECK(cudaMemcpy(buffer, x, BYTES, cudaMemcpyDefault));
    EXPECT(load(buffer) == 1);
    start_upload(pageable);
    store(pageable, 2);
}

static void double_in_place(void *buffer)
{
    for (int i = 0; i < COUNT; i++) {
        store((float *)buffer + i, 2 * load((float *)buffer + i));
    }
}

REPEATED(healthy_host_function_between_copies)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    CHECK(cudaLaunchHostFunc(stream_a, double_in_place, buffer));
    start_upload(buffer);
    EXPECT(*(const float *)download(y, BYTES, stream_a) == 2);
}

REPEATED(healthy_kernel_on_a_pending_download)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    launch_scale(buffer, y, 3, COUNT, stream_a);
    EXPECT(*(const float *)download(y, BYTES, stream_a) == 3);
}

REPEATED(healthy_free_while_pending)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    free_pinned(buffer);
    store(new_pinned(BYTES), 1);
}

SCENARIO(healthy_many_uploads_of_one_buffer)
{
    float *buffer = new_pinned(BYTES);
    for (int i = 0; i < MANY / 2; i++) {
        start_upload(buffer);
    }
    finish();
    store(buffer, 1);
}

SCENARIO(ignored_read)
{
    float *buffer = new_pinned(BYTES);
    start_download(buffer);
    guard_ignore_begin();
    load(buffer);
    guard_ignore_end();
    finish();
}

SCENARIO(busy_neighbour)
{
    float *pages = new_pinned(2 * PAGE);
    start_download(&pages[FLOATS_PER_PAGE - HALF]);
    for (int i = 0; i < MANY; i++) {
        store(pages, load(pages) + 1);
    }
    EXPECT(load(pages) == MANY);
    load(&pages[FLOATS_PER_PAGE]);
    finish();
}

static const char *outcome_of_system_call(ssize_t result)
{
    return result >= 0 ? "ok" : errno == EFAULT ? "EFAULT" : "other";
}

SCENARIO(system_calls)
{
    float *buffer = new_pinned(BYTES);
    int ends[2];
    CHECK(pipe(ends));
    start_upload(buffer);
    puts(outcome_of_system_call(write(ends[1], buffer, BYTES)));
    start_download(buffer);
    puts(outcome_of_system_call(write(ends[1], buffer, BYTES)));
    finish();
    puts(outcome_of_system_call(write(ends[1], buffer, BYTES)));
}

static double microseconds_now(void)
{
    const double per_second = 1e6;
    const double nanoseconds_in_one = 1e3;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * per_second + (double)now.tv_nsec / nanoseconds_in_one;
}

/* The figures of the manual. */
SCENARIO(cost)
{
    const int repeats = 2000;
    float *page = new_pinned(PAGE);
    double start = microseconds_now();
    for (int i = 0; i < repeats; i++) {
        start_download(page);
        finish();
    }
    printf("%.1f us for a copy and its wait\n", (microseconds_now() - start) / repeats);
    start_download(page);
    start = microseconds_now();
    for (int i = 0; i < repeats; i++) {
        load(&page[COUNT]);
    }
    printf("%.1f us for a neighbour's load\n", (microseconds_now() - start) / repeats);
    finish();
}
