#include "common/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/system/system.h"

enum {
    MAX_MESSAGES = 32,
    MESSAGE_SIZE = 1024,
    READER_WAIT_MILLISECONDS = 5000
};

/* Any other value stands for one file. */
enum {
    STDERR_ANY,
    STDERR_NONE
};

READ_MOSTLY static _Atomic(const char *) failure;
static _Atomic uint64_t chosen_stderr = STDERR_ANY;

static void discard_pending(int signal_number)
{
    const struct timespec no_wait = {0};
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    sigtimedwait(&only, NULL, &no_wait);
}

/* GUARD_HOST_ACCESS may have protected the heap page, which only a load can get past. */
static ssize_t write_from_any_page(int descriptor, const char *bytes, size_t size)
{
    ssize_t written = write(descriptor, bytes, size);
    if (written >= 0 || errno != EFAULT) {
        return written;
    }
    char copy[MESSAGE_SIZE];
    size = min_u64(size, sizeof(copy));
    return write(descriptor, memcpy(copy, bytes, size), size);
}

bool write_quietly(int descriptor, const char *bytes, size_t size)
{
    sigset_t fatal;
    sigset_t previous;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &previous);

    int error = 0;
    while (size > 0 && error == 0) {
        ssize_t written = write_from_any_page(descriptor, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            error = errno;
        }
    }
    if (error == EPIPE || error == EFBIG) {
        discard_pending(error == EPIPE ? SIGPIPE : SIGXFSZ);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return error == 0;
}

static uint64_t identity_of(const struct stat *file)
{
    return hash_mix(hash_mix(0, file->st_dev), file->st_ino);
}

void stderr_note_choice(bool is_inherited)
{
    int saved_errno = errno;
    struct stat file;
    /* What closes on exec was not inherited, but opened by a library that started before us. */
    bool is_stderr = fstat(STDERR_FILENO, &file) == 0 &&
                     !(is_inherited && (fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) != 0);
    chosen_stderr = is_stderr ? identity_of(&file) : STDERR_NONE;
    errno = saved_errno;
}

/* A reader that has kept the job waiting once gets only what it has room for. */
static bool reader_has_room(void)
{
    static atomic_bool has_stalled;
    struct pollfd wanted = {.fd = STDERR_FILENO, .events = POLLOUT};
    int ready = 0;
    /* A profiler's signals must not start the wait afresh. */
    int64_t deadline =
        has_stalled ? 0 : milliseconds_on(CLOCK_MONOTONIC) + READER_WAIT_MILLISECONDS;
    do {
        int64_t left = deadline - milliseconds_on(CLOCK_MONOTONIC);
        ready = poll(&wanted, 1, left > 0 ? (int)left : 0);
    } while (ready < 0 && errno == EINTR);
    has_stalled = ready == 0;
    return ready != 0;
}

/* As much as cannot block. Ranks may share a pipe, so a text goes in one piece where it can. */
static size_t room_in_pipe(void)
{
    int unread = 0;
    int capacity = fcntl(STDERR_FILENO, F_GETPIPE_SZ);
    bool is_known = capacity > 0 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0;
    return is_known && unread < capacity / 4 ? max_u64((size_t)capacity / 4, PIPE_BUF) : PIPE_BUF;
}

static void write_to_reader(const char *bytes, size_t size)
{
    while (size > 0 && reader_has_room()) {
        size_t piece = min_u64(size, room_in_pipe());
        if (!write_quietly(STDERR_FILENO, bytes, piece)) {
            return;
        }
        bytes += piece;
        size -= piece;
    }
}

static void write_to_stderr(const char *bytes, size_t size)
{
    struct stat file;
    uint64_t chosen = chosen_stderr;
    if (fstat(STDERR_FILENO, &file) != 0 ||
        (chosen != STDERR_ANY && chosen != identity_of(&file))) {
        return;
    }
    /* Only a job is spared a slow reader: the guard command has nothing better to do than wait. */
    if (chosen == STDERR_ANY || S_ISREG(file.st_mode)) {
        write_quietly(STDERR_FILENO, bytes, size);
    } else {
        write_to_reader(bytes, size);
    }
}

/* Whatever a caller has let through, only lines of text get out. */
static void write_printable(const char *bytes, size_t size)
{
    size_t start = 0;
    for (size_t end = 0; end < size;) {
        int length = bytes[end] == '\n' ? 1 : printable_length(bytes + end);
        if (length == 0) {
            write_to_stderr(bytes + start, end - start);
            start = ++end;
        }
        end += (size_t)length;
    }
    write_to_stderr(bytes + start, size - start);
}

void stderr_print(const char *bytes, size_t size)
{
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* the caller may hold a lock */
    write_printable(bytes, size);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

static bool drops_repeats;

void message_drop_repeats(void)
{
    drops_repeats = true;
}

static bool may_be_said(const char *words)
{
    static atomic_uint count;
    static _Atomic uint64_t said[MAX_MESSAGES];
    uint64_t key = hash_string(0, words);
    for (size_t i = 0; drops_repeats && i < MAX_MESSAGES; i++) {
        if (said[i] == key) {
            return false;
        }
    }
    unsigned place = count++;
    if (place < MAX_MESSAGES) {
        said[place] = key;
    }
    return place < MAX_MESSAGES;
}

SLOW_PATH void message(const char *format, ...)
{
    int saved_errno = errno;
    struct text line = TEXT_OF_SIZE(MESSAGE_SIZE);
    struct text raw = TEXT_OF_SIZE(MESSAGE_SIZE);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&raw, format, arguments);
    va_end(arguments);
    text_add(&line, "guard: ");
    text_add_printable(&line, raw.bytes);
    text_end_line(&line);
    if (may_be_said(line.bytes)) {
        stderr_print(line.bytes, line.length);
    }
    errno = saved_errno;
}

SLOW_PATH void give_up(const char *reason)
{
    static char kept[FAILURE_SIZE];
    const char *none = NULL;
    if (atomic_compare_exchange_strong(&failure, &none, "an internal failure")) {
        struct text copy = TEXT_IN(kept);
        text_add_string(&copy, reason);
        failure = kept;
        message("%s; the job goes on unchecked", reason);
    }
}

const char *given_up_because(void)
{
    return atomic_load_explicit(&failure, memory_order_acquire);
}
