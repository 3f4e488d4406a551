/* Grows a table and an array, as the guard does, until the address space is really used up. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "common/base/lock.h"
#include "common/base/message.h"
#include "common/containers/table.h"

enum {
    /* Together they are far more than any reserve, as the records of a long exit are. */
    LATE_REQUESTS = 2000,
    LATE_REQUEST_SIZE = 256 << 10
};

/* As the job would, it takes all that is left. */
static void use_up_heap(void)
{
    static void *volatile taken;
    do {
        taken = malloc(LATE_REQUEST_SIZE);
    } while (taken != NULL);
}

static struct lock lock;

static void take_all_of_the_reserve(void)
{
    lock_take_within(&lock, LOCK_FOR_EVER);
    for (;;) {
        errno = ENOMEM;
        heap_allocate(LATE_REQUEST_SIZE);
    }
}

/* Neither the work that cannot be finished nor a wait for its lock may end or stop the process. */
static bool survives_without_reserve(void)
{
    errno = EDOM;
    ESCAPABLE(take_all_of_the_reserve());
    bool has_lock = false;
    ESCAPABLE(has_lock = lock_take_within(&lock, LOCK_FOR_EVER));
    return !has_lock && errno == EDOM;
}

/* The arguments are a limit in MiB, and how many items there are when the job takes the rest. */
int main(int count, char **arguments)
{
    if (count != 3) {
        return EXIT_FAILURE;
    }
    rlim_t limit = strtoul(arguments[1], NULL, DECIMAL) * MEBIBYTE;
    size_t last_free = strtoul(arguments[2], NULL, DECIMAL);
    setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});

    static struct table table;
    static uint64_t *items;
    size_t capacity = 0;
    size_t used = 0;
    for (; given_up_because() == NULL; used++) {
        if (used == last_free) {
            use_up_heap();
        }
        items = heap_make_room(items, used, &capacity, sizeof(*items));
        items[used] = used;
        table_put(&table, used, (void *)(used + 1));
    }
    size_t intact = 0;
    for (size_t i = 0; i < used; i++) {
        intact += items[i] == i && table_get(&table, i) == (void *)(i + 1);
    }
    use_up_heap();
    for (int i = 0; i < LATE_REQUESTS; i++) {
        char *bytes = heap_allocate(LATE_REQUEST_SIZE);
        intact -= bytes[0] != 0;
        bytes[0] = 1;
        heap_free(bytes);
    }
    printf("%zu %zu\n", used, intact);
    return survives_without_reserve() ? EXIT_SUCCESS : EXIT_FAILURE;
}
