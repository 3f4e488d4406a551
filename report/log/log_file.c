/* Only a thread of its own touches the file, since a call to a hung file server never returns. */
#include "report/log/log_file.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/deadline.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/system/own_thread.h"
#include "report/log/control_file.h"
#include "report/log/log_store.h"

enum {
    /* Waits are counted in slices, so that a stopped process or a new clock is not a stall. */
    SLICE_MILLISECONDS = 100,
    HASTE_SLICE_NANOSECONDS = 1000000,
    BACKLOG_LIMIT = 16 << 20,
    HASTY_LINE_SIZE = 128
};

enum task {
    TASK_CREATE,
    TASK_APPEND,
    TASK_FILL_SLOT,
    TASK_FLUSH,
    TASK_SHED,
    TASK_READ_CONTROL,
    TASK_SYNC
};

/* It holds a copy of the bytes, since their owner may stop waiting. */
struct errand {
    struct errand *next;
    enum task task;
    enum log_class class;
    size_t size;
    char bytes[];
};

enum haste {
    HASTE_NONE,
    HASTE_FILLING,
    HASTE_READY
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static struct errand *queue;
static struct errand **queue_end = &queue;
static sem_t has_work;
static sem_t has_finished_one;
static atomic_bool has_thread;
static _Atomic size_t backlog; /* the bytes of the errands that are not finished */
static atomic_bool has_stalled;
static atomic_bool was_kept_out;
static atomic_bool has_shed;
static _Atomic enum haste haste;
static char hasty_line[HASTY_LINE_SIZE];
static char control_line[CONTROL_SIZE];

static void finish(struct errand *errand)
{
    switch (errand->task) {
    case TASK_CREATE:
        store_create(errand->bytes);
        break;
    case TASK_APPEND:
        was_kept_out = !store_append(errand->bytes, errand->size, errand->class);
        break;
    case TASK_FILL_SLOT:
        store_fill_slot(errand->bytes);
        break;
    case TASK_FLUSH:
        store_flush();
        break;
    case TASK_SHED:
        if (store_shed_old_records()) {
            has_shed = true;
        }
        break;
    case TASK_READ_CONTROL:
        control_file_read(errand->bytes, control_line);
        break;
    case TASK_SYNC:
        store_sync();
        break;
    }
    backlog -= sizeof(*errand) + errand->size;
    heap_free(errand);
}

static struct errand *take_oldest(void)
{
    pthread_mutex_lock(&queue_lock);
    struct errand *errand = queue;
    queue = errand != NULL ? errand->next : NULL;
    if (queue == NULL) {
        queue_end = &queue;
    }
    pthread_mutex_unlock(&queue_lock);
    return errand;
}

static void *run_errands(void *unused)
{
    pthread_setname_np(pthread_self(), "guard-log");
    store_leave_jobs_descriptors();
    for (;;) {
        sem_wait(&has_work);
        for (struct errand *errand; (errand = take_oldest()) != NULL;) {
            finish(errand);
            sem_post(&has_finished_one);
        }
        if (haste == HASTE_READY) {
            store_append_line(hasty_line);
            haste = HASTE_NONE;
        }
    }
    return unused;
}

/* A stall lasts until the file has caught up. */
static bool is_stalled(void)
{
    return has_stalled && (backlog > 0 || haste != HASTE_NONE);
}

/* Safe in a signal handler, which message() is not. */
static void note_stall(void)
{
    static const char LINE[] =
        "guard: the log has stalled; until it answers again, findings go to stderr only\n";
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    has_stalled = true;
    if (!atomic_flag_test_and_set(&has_said)) {
        stderr_print(LINE, strlen(LINE));
    }
}

static bool wait_for_errands(void)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* the caller holds a lock */
    struct timespec deadline = deadline_in(SLICE_MILLISECONDS);
    for (int waited = 0; backlog > 0 && waited < LOG_STALL_MILLISECONDS;) {
        if (sem_timedwait(&has_finished_one, &deadline) != 0 && errno == ETIMEDOUT) {
            waited += SLICE_MILLISECONDS;
            deadline = deadline_in(SLICE_MILLISECONDS);
        }
    }
    pthread_setcancelstate(cancel_state, &cancel_state);
    if (backlog > 0) {
        note_stall();
    }
    return !has_stalled;
}

static bool hand_over(enum task task, enum log_class class, const char *bytes, size_t size)
{
    struct errand *errand = heap_allocate(sizeof(*errand) + size);
    *errand = (struct errand){.task = task, .class = class, .size = size};
    memcpy(errand->bytes, bytes, size);
    has_stalled = is_stalled();
    backlog += sizeof(*errand) + size;
    if (!has_thread) {
        finish(errand);
        store_flush(); /* a signal handler's line must not meet others that wait */
        return true;
    }
    pthread_mutex_lock(&queue_lock);
    *queue_end = errand;
    queue_end = &errand->next;
    pthread_mutex_unlock(&queue_lock);
    sem_post(&has_work);
    return !has_stalled && wait_for_errands();
}

/* Returns whether the errand is finished. */
static bool send(enum task task, enum log_class class, const char *bytes, size_t size)
{
    bool is_finished = hand_over(task, class, bytes, size);
    for (const char *complaint; (complaint = store_take_complaint()) != NULL;) {
        message("%s", complaint);
    }
    return is_finished;
}

struct log_cost log_cost(void)
{
    return store_cost();
}

void log_create(const char *host)
{
    sem_init(&has_work, 0, 0);
    sem_init(&has_finished_one, 0, 0);
    has_thread = own_thread_start(run_errands);
    send(TASK_CREATE, LOG_ESSENTIAL, host, strlen(host) + 1);
}

const char *log_path(void)
{
    return is_stalled() ? NULL : store_path();
}

static bool fits_backlog(size_t size, enum log_class class)
{
    bool comes_first = LOG_WARNING <= class && class <= LOG_ESSENTIAL;
    return !is_stalled() || backlog + size <= (comes_first ? BACKLOG_LIMIT : BACKLOG_LIMIT / 2);
}

bool log_append_as(const char *bytes, size_t size, enum log_class class)
{
    if (!fits_backlog(size, class)) {
        store_count_as_dropped(bytes, size);
        return true;
    }
    return !send(TASK_APPEND, class, bytes, size) || !was_kept_out;
}

void log_append(const char *bytes, size_t size)
{
    log_append_as(bytes, size, LOG_ORDINARY);
}

void log_fill_slot(const char bytes[LOG_SLOT_SIZE])
{
    if (!is_stalled()) {
        send(TASK_FILL_SLOT, LOG_ORDINARY, bytes, LOG_SLOT_SIZE);
    }
}

void log_flush(void)
{
    if (fits_backlog(0, LOG_ESSENTIAL)) {
        send(TASK_FLUSH, LOG_ESSENTIAL, "", 0);
    }
}

void log_append_in_haste(const char *line)
{
    if (!has_thread) {
        store_append_line(line);
        return;
    }
    enum haste none = HASTE_NONE;
    has_stalled = is_stalled();
    bool may_wait = !has_stalled;
    if (strlen(line) < sizeof(hasty_line) &&
        atomic_compare_exchange_strong(&haste, &none, HASTE_FILLING)) {
        stpcpy(hasty_line, line);
        haste = HASTE_READY;
        sem_post(&has_work);
    }
    const struct timespec slice = {.tv_nsec = HASTE_SLICE_NANOSECONDS};
    for (int waited = 0; may_wait && haste != HASTE_NONE; waited++) {
        may_wait = waited < LOG_STALL_MILLISECONDS;
        nanosleep(&slice, NULL);
    }
    if (haste != HASTE_NONE) {
        note_stall();
    }
}

bool log_shed_old_records(void)
{
    if (!is_stalled()) {
        send(TASK_SHED, LOG_PASSING, "", 0);
    }
    return atomic_exchange(&has_shed, false);
}

const char *log_read_control(void)
{
    const char *path = log_path();
    bool is_read = path != NULL && send(TASK_READ_CONTROL, LOG_PASSING, path, strlen(path) + 1);
    return is_read ? control_line : "";
}

void log_sync(void)
{
    send(TASK_SYNC, LOG_ESSENTIAL, "", 0);
}
