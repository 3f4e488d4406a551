/* Jobs whose log, stderr or GPU goes wrong under them. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/faults/storm.h"
#include "tests/scenarios/fixture.h"

enum {
    JOB_STATUS = 7,
    FILE_MODE = 0600,
    OWN_FILES = 600,
    MANY_RACES = 300,
    DESCRIPTOR_LIMIT = 64,
    TICK_MICROSECONDS = 100000,
    HANG_SECONDS = 20,
    PAST_ANY_ALLOCATION = 1 << 28
};

static void finish(void)
{
    puts("done");
    fflush(stdout);
    if (has_flag("quick_exit")) {
        _exit(JOB_STATUS);
    }
    exit(JOB_STATUS);
}

/* Gives the test its turn. */
static void pause_job(void)
{
    puts("paused");
    fflush(stdout);
    EXPECT(getchar() == '\n');
}

SCENARIO(three_races)
{
    make_race(0);
    if (has_flag("pause")) {
        pause_job();
    }
    make_race(1);
    make_race(2);
    if (has_flag("pause_at_end")) {
        pause_job();
    }
    finish();
}

static void tick(int number)
{
    (void)number;
}

/* As a sampling profiler does. */
static void start_ticking(void)
{
    const struct timeval period = {.tv_usec = TICK_MICROSECONDS};
    CHECK(
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL));
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL));
}

SCENARIO(many_races)
{
    if (has_flag("ticking")) {
        start_ticking();
    }
    for (unsigned i = 0; i < MANY_RACES; i++) {
        make_race(i);
    }
    finish();
}

static int open_own_file(void)
{
    int file = open(required_variable("OWN_FILE"), O_WRONLY | O_CREAT, FILE_MODE);
    EXPECT(file >= 0);
    return file;
}

/* The guard's own files come and go, so the number may not be free at the first try. */
SCENARIO(descriptor_reused)
{
    if (!has_flag("at_once")) {
        make_race(0);
    }
    close(STDERR_FILENO);
    for (int file = open_own_file(); file != STDERR_FILENO; file = open_own_file()) {
        close(file);
    }
    make_race(1);
    EXPECT(write(STDERR_FILENO, "data", 4) == 4);
    finish();
}

static void race_on_new_stack(void)
{
    make_race(1);
}

/* As a daemon does. */
SCENARIO(all_descriptors_closed)
{
    make_race(0);
    for (int file = STDERR_FILENO + 1; file < FD_SETSIZE; file++) {
        close(file);
    }
    int files[OWN_FILES];
    for (int i = 0; i < OWN_FILES; i++) {
        files[i] = open(required_variable("OWN_FILE"), O_RDWR);
        EXPECT(files[i] >= 0);
    }
    run_in_thread(race_on_new_stack);
    for (int i = 0; i < OWN_FILES; i++) {
        EXPECT(lseek(files[i], 0, SEEK_CUR) == 0);
    }
    finish();
}

/* Whatever the guard opened in this table now would fail. */
SCENARIO(every_descriptor_in_use)
{
    make_race(0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT}));
    for (int file = STDERR_FILENO + 1; file < DESCRIPTOR_LIMIT; file++) {
        while (dup2(STDIN_FILENO, file) != file) {
            EXPECT(errno == EBUSY);
        }
    }
    run_in_thread(race_on_new_stack);
    finish();
}

SCENARIO(stderr_redirected)
{
    make_race(0);
    int saved = dup(STDERR_FILENO);
    if (has_flag("freopen")) {
        EXPECT(freopen(required_variable("OWN_FILE"), "w", stderr) != NULL);
    } else {
        int file = open_own_file();
        EXPECT((has_flag("dup3") ? dup3(file, STDERR_FILENO, O_CLOEXEC)
                                 : dup2(file, STDERR_FILENO)) == STDERR_FILENO);
        close(file);
    }
    make_race(1);
    EXPECT(dup2(saved, STDERR_FILENO) == STDERR_FILENO);
    make_race(2);
    finish();
}

/* As Python's subprocess does it. */
SCENARIO(child_redirects_its_stderr)
{
    make_race(0);
    int file = open_own_file();
    // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*vfork,clang-analyzer-*Vfork)
    pid_t child = vfork();
    if (child == 0) {
        dup2(file, STDERR_FILENO);
        _exit(EXIT_SUCCESS);
    }
    // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*vfork,clang-analyzer-*Vfork)
    EXPECT(waitpid(child, NULL, 0) == child);
    make_race(1);
    finish();
}

static sem_t list_is_locked;
static sem_t child_has_ended;

static int await_child(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object;
    (void)size;
    (void)unused;
    sem_post(&list_is_locked);
    sem_wait(&child_has_ended);
    return 1;
}

/* As a thread does while it throws an exception. */
static void *lock_list_of_objects(void *unused)
{
    dl_iterate_phdr(await_child, NULL);
    return unused;
}

/* The child inherits the loader's lock, and no thread that would release it. */
SCENARIO(child_redirects_with_loader_locked)
{
    pthread_t thread;
    sem_init(&list_is_locked, 0, 0);
    sem_init(&child_has_ended, 0, 0);
    CHECK(pthread_create(&thread, NULL, lock_list_of_objects, NULL));
    sem_wait(&list_is_locked);
    pid_t child = fork();
    if (child == 0) {
        int ends[2];
        alarm(HANG_SECONDS);
        _exit(pipe2(ends, 0) != 0 || dup2(ends[0], STDIN_FILENO) < 0 ||
              dup3(ends[0], STDIN_FILENO, 0) < 0 || freopen("/dev/null", "w", stdout) == NULL ||
              freopen64("/dev/null", "w", stderr) == NULL);
    }
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child);
    sem_post(&child_has_ended);
    CHECK(pthread_join(thread, NULL));
    EXPECT(status == 0);
    finish();
}

SCENARIO(descriptors_run_out)
{
    make_race(0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, DESCRIPTOR_LIMIT}));
    make_race(1);
    finish();
}

/* A NaN reaches the host, and then a kernel writes far outside its buffer. */
SCENARIO(sticky_error)
{
    set_up();
    launch_fill(x, 0, COUNT, stream_a);
    launch_divide(x, x, y, COUNT, stream_a);
    download(y, BYTES, stream_a);
    launch_fill_every(z, PAST_ANY_ALLOCATION, 1, 2, stream_a);
    printf("wait %d\n", cudaStreamSynchronize(stream_a));
    launch_scale(x, z, 2, COUNT, stream_b);
    printf("launch %d\n", cudaGetLastError());
    printf("copy %d\n", cudaMemcpyAsync(x, z, BYTES, cudaMemcpyDefault, stream_a));
    printf("free %d\n", cudaFree(z));
    if (has_flag("reset")) {
        printf("reset %d\n", cudaDeviceReset());
        printf("last error %d\n", cudaGetLastError());
        pinned = NULL; /* makes the fixture start again */
        make_race(0);
    }
    finish();
}
