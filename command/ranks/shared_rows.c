#include "command/ranks/shared_rows.h"

#include <pthread.h>

#include "reducers/collectives/communicators.h"

struct shared {
    struct row *rows;
    uint64_t key;
    size_t users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_content;
static struct table by_address;

static int compare_orders(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void shrink(row_array *rows, size_t first, size_t count)
{
    struct row *kept = heap_copy(rows->items + first, count * sizeof(*kept));
    heap_free(rows->items);
    *rows = (row_array){kept, count, count};
}

static void keep_newest_collectives(row_array *rows)
{
    size_t first = 0;
    while (first < rows->count &&
           rows->items[rows->count - 1].sequence - rows->items[first].sequence >= ROUND_WINDOW) {
        first++;
    }
    if (first > 0) {
        shrink(rows, first, rows->count - first);
    }
}

/* They are numbered for each peer, so only their place in the log says which are the newest. */
static void keep_newest_transfers(row_array *rows)
{
    if (rows->count <= ROUND_WINDOW) {
        return;
    }
    uint32_t *orders = heap_allocate(rows->count * sizeof(*orders));
    for (size_t i = 0; i < rows->count; i++) {
        orders[i] = rows->items[i].order;
    }
    qsort(orders, rows->count, sizeof(*orders), compare_orders);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].order >= orders[rows->count - ROUND_WINDOW]) {
            rows->items[kept++] = rows->items[i];
        }
    }
    heap_free(orders);
    shrink(rows, 0, kept);
}

static uint64_t content_of(const row_array *rows)
{
    uint64_t key = hash_mix(0, rows->count);
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        const uint64_t fields[] = {row->sequence, row->count, row->checksum, (uintptr_t)row->call,
                                   row->root,     row->step,  row->flags,    row->has_checksum};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            key = hash_mix(key, fields[i]);
        }
    }
    return key;
}

static void share(row_array *rows)
{
    uint64_t key = content_of(rows);
    pthread_mutex_lock(&lock);
    struct shared *shared = table_get(&by_content, key);
    if (shared == NULL) {
        shared = HEAP_NEW(struct shared);
        *shared = (struct shared){.rows = rows->items, .key = key};
        table_put(&by_content, key, shared);
        table_put(&by_address, (uintptr_t)shared->rows, shared);
    } else {
        heap_free(rows->items);
        rows->items = shared->rows;
    }
    shared->users++;
    pthread_mutex_unlock(&lock);
}

void rows_share(struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        struct member *member = process->members.items[i];
        keep_newest_transfers(&member->transfers);
        keep_newest_collectives(&member->collectives);
        if (member->collectives.count > 0) {
            share(&member->collectives);
        }
        if (member->blocks.count > 0) {
            size_t size = member->blocks.count * sizeof(struct block);
            member->blocks.items = heap_grow(member->blocks.items, size, size);
            member->blocks.capacity = member->blocks.count;
        }
    }
}

void rows_release(struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        row_array *rows = &process->members.items[i]->collectives;
        struct shared *shared = table_get(&by_address, (uintptr_t)rows->items);
        if (shared != NULL && --shared->users > 0) {
            *rows = (row_array){0};
        } else if (shared != NULL) {
            table_remove(&by_address, (uintptr_t)shared->rows);
            heap_free(table_remove(&by_content, shared->key));
        }
    }
}
