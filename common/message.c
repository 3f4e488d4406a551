#include "common/message.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/text.h"

enum {
    MAX_MESSAGES = 32,
    MESSAGE_SIZE = 1024
};

static _Atomic(const char *) failure;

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

void message(const char *format, ...)
{
    static atomic_uint printed;
    if (atomic_fetch_add(&printed, 1) >= MAX_MESSAGES) {
        return;
    }
    int saved_errno = errno;
    char storage[MESSAGE_SIZE];
    struct text line = TEXT_IN(storage);
    va_list arguments;
    va_start(arguments, format);
    text_add(&line, "guard: ");
    text_add_list(&line, format, arguments);
    va_end(arguments);
    text_end_line(&line);
    write_quietly(STDERR_FILENO, line.bytes, line.length);
    errno = saved_errno;
}

void give_up(const char *reason)
{
    const char *none = NULL;
    if (atomic_compare_exchange_strong(&failure, &none, reason)) {
        message("%s; the job goes on unchecked", reason);
    }
}

const char *given_up_because(void)
{
    return atomic_load_explicit(&failure, memory_order_relaxed);
}
