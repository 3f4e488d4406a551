/* Faults in awkward places. Each scenario must run to its end. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/host_access/buffers.h"

enum {
    SMALL_BLOCKS = 64,
    /* Too large for malloc's lock-free caches. */
    LOCKED_BLOCK_BYTES = 2 * BYTES,
    TRANSFERS = 200
};

static float *shared_page;
static atomic_bool should_stop;

static float *registered(void *buffer, size_t size)
{
    set_up();
    CHECK(cudaHostRegister(buffer, size, cudaHostRegisterDefault));
    return buffer;
}

/* The page also holds malloc's own records, and whatever the guard and the driver allocate. */
SCENARIO(harmless_buffer_amid_the_heap)
{
    void *blocks[SMALL_BLOCKS];
    set_up();
    float *buffer = registered(malloc(BYTES), BYTES);
    start_download(buffer);
    for (int i = 0; i < SMALL_BLOCKS; i++) {
        blocks[i] = calloc(1, (size_t)i * SIDE + 1);
        launch_fill(z, 1, COUNT, stream_b);
    }
    for (int i = 0; i < SMALL_BLOCKS; i++) {
        free(blocks[i]);
    }
    finish();
    EXPECT(load(buffer) == 1);
    CHECK(cudaHostUnregister(buffer));
    free(buffer);
}

/* realloc copies the block while it holds its arena's lock. */
SCENARIO(race_under_the_lock_of_malloc)
{
    float *buffer = registered(malloc(LOCKED_BLOCK_BYTES), LOCKED_BLOCK_BYTES);
    start_download(&buffer[HALF]);
    free(realloc(buffer, SMALL_BLOCKS * BYTES));
    _exit(EXIT_SUCCESS); /* the copy must not land in the heap now */
}

SCENARIO(unwatched_buffer_on_the_stack)
{
    float buffer[COUNT];
    start_download(registered(buffer, BYTES));
    finish();
    EXPECT(load(buffer) == 1);
    CHECK(cudaHostUnregister(buffer));
}

static void *count_beside_transfers(void *slot)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    float count = 0;
    do {
        store(slot, ++count);
        EXPECT(load(slot) == count);
        usleep(1);
    } while (!should_stop);
    return NULL;
}

SCENARIO(harmless_threads_that_block_signals_while_watches_come_and_go)
{
    pthread_t threads[2];
    float *page = new_pinned(PAGE);
    for (int i = 0; i < 2; i++) {
        CHECK(pthread_create(&threads[i], NULL, count_beside_transfers, &page[COUNT + i]));
    }
    for (int i = 0; i < TRANSFERS; i++) {
        start_download(page);
        usleep(1);
        finish();
    }
    start_download(page);
    should_stop = true;
    for (int i = 0; i < 2; i++) {
        CHECK(pthread_join(threads[i], NULL));
    }
    finish();
}

static void touch_neighbour(int number)
{
    store(&shared_page[COUNT], (float)number);
}

SCENARIO(harmless_handler_with_a_full_mask)
{
    struct sigaction action = {.sa_handler = touch_neighbour};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL));
    shared_page = new_pinned(PAGE);
    start_download(shared_page);
    raise(SIGUSR1);
    EXPECT(load(&shared_page[COUNT]) == SIGUSR1);
    finish();
}

SCENARIO(harmless_string_move_between_protected_pages)
{
    float *pages = new_pinned(2 * PAGE);
    float *source = &pages[COUNT];
    float *target = &pages[FLOATS_PER_PAGE + COUNT];
    size_t size = ROW_BYTES;
    store(&source[SIDE - 1], 3);
    start_download(pages);
    start_download(&pages[FLOATS_PER_PAGE]);
    __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
    EXPECT(load(&target[-1]) == 3);
    finish();
}

SCENARIO(harmless_fork)
{
    float *buffer = registered(aligned_alloc(PAGE, PAGE), PAGE);
    int ends[2];
    int status = 0;
    CHECK(pipe(ends));
    start_download(buffer);
    pid_t child = fork();
    if (child == 0) {
        struct sigaction action;
        sigaction(SIGSEGV, NULL, &action);
        _exit(write(ends[1], buffer, BYTES) != BYTES || action.sa_handler != SIG_DFL);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    finish();
}

static void touch_at_exit(void)
{
    load(shared_page);
}

SCENARIO(race_at_exit)
{
    shared_page = new_pinned(PAGE);
    atexit(touch_at_exit);
    start_download(shared_page);
}

SCENARIO(reset_while_pending)
{
    float *buffer = registered(aligned_alloc(PAGE, PAGE), PAGE);
    start_download(buffer);
    CHECK(cudaDeviceReset());
    store(buffer, 1);
}
