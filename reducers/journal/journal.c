#include "reducers/journal/journal.h"

#include "common/base/heap.h"
#include "common/base/lock.h"

enum {
    LENGTH_LIMIT = 256 * KIBIBYTE,
    FIRST_ROOM = 2 * LENGTH_LIMIT,
    PREFETCHED_LINES = 6
};

struct volume {
    char *bytes;
    size_t room;
};

/* One volume is written while the other is read. Only the writers' line holds this. */
static struct {
    _Alignas(CACHE_LINE) struct lock lock;
    atomic_size_t length;
    struct volume written;
    struct volume read;
} journal;

SLOW_PATH static void grow(size_t needed)
{
    struct volume *volume = &journal.written;
    size_t room = max_u64(FIRST_ROOM, 2 * needed);
    volume->bytes = heap_grow(volume->bytes, volume->room, room);
    volume->room = room;
}

char *journal_open(size_t size)
{
    lock_take_within(&journal.lock, LOCK_FOR_EVER);
    size_t length = atomic_load_explicit(&journal.length, memory_order_relaxed);
    if (length + size > journal.written.room) {
        grow(length + size);
    }
    return journal.written.bytes + length;
}

bool journal_close(const char *end_of_entry)
{
    size_t length = (size_t)(end_of_entry - journal.written.bytes);
    INVARIANT(length <= journal.written.room && length % JOURNAL_ALIGNMENT == 0);
    atomic_store_explicit(&journal.length, length, memory_order_relaxed);
    lock_release(&journal.lock);
    /* The reader's core has the next lines, and the job's next atomic would wait for them. */
    for (size_t line = 1; line <= PREFETCHED_LINES; line++) {
        __asm__("prefetchw (%0)" : : "r"((uintptr_t)end_of_entry + line * CACHE_LINE));
    }
    return length >= LENGTH_LIMIT;
}

bool journal_is_empty(void)
{
    return atomic_load_explicit(&journal.length, memory_order_relaxed) == 0;
}

struct journal_pages journal_take(long milliseconds)
{
    if (journal_is_empty() || !lock_take_within(&journal.lock, milliseconds)) {
        return (struct journal_pages){0};
    }
    struct volume full = journal.written;
    size_t length = atomic_load_explicit(&journal.length, memory_order_relaxed);
    journal.written = journal.read;
    journal.read = full;
    atomic_store_explicit(&journal.length, 0, memory_order_relaxed);
    lock_release(&journal.lock);
    return (struct journal_pages){full.bytes, full.bytes + length};
}
