#include "command/merge/read_collectives.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/heap.h"

enum column {
    COLUMN_SEQUENCE,
    COLUMN_CALL,
    COLUMN_COUNT,
    COLUMN_ROOT,
    COLUMN_STEP,
    COLUMN_FLAGS,
    COLUMN_CHECKSUM
};

/* A type's name holds its width in bits. */
static uint32_t size_of_type(const char *type)
{
    return (uint32_t)strtoul(type + strcspn(type, "123456789"), NULL, DECIMAL) / CHAR_BIT;
}

/* NULL for a kind that a later release has added. */
static const struct call_site *intern_call(json_t *record)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table calls;
    struct call_site call = {.element_size = size_of_type(string_field(record, "dtype"))};
    while (!field_is(record, "kind", round_kind_name(call.kind))) {
        if (++call.kind == ROUND_KIND_COUNT) {
            return NULL;
        }
    }
    call.agreement = hash_field(hash_field(call.kind, record, "dtype"), record, "reduction");
    uint64_t key = hash_stack(hash_field(call.agreement, record, "op"), record);
    pthread_mutex_lock(&lock);
    struct call_site *known = table_get(&calls, key);
    if (known == NULL) {
        known = HEAP_NEW(struct call_site);
        *known = call;
        known->record = json_incref(record);
        table_put(&calls, key, known);
    }
    pthread_mutex_unlock(&lock);
    return known;
}

static void read_communicator(struct process *process, const json_t *record)
{
    json_int_t rank = number_field(record, "rank");
    json_int_t size = number_field(record, "size");
    if (rank < 0 || rank >= size || size > INT_MAX) {
        return;
    }
    struct member *member = HEAP_NEW(struct member);
    *member = (struct member){
        .process = process,
        .number = (uint32_t)number_field(record, "number"),
        .id = strtoull(string_field(record, "id"), NULL, HEXADECIMAL),
        .rank = (int)rank,
        .size = (int)size,
        .device = -1,
    };
    APPEND(process->members, member);
}

static void read_row(struct member *member, const struct table *calls, const json_t *columns)
{
    const char *checksum = json_string_value(json_array_get(columns, COLUMN_CHECKSUM));
    struct row row = {
        .sequence = (uint64_t)number_at(columns, COLUMN_SEQUENCE),
        .call = table_get(calls, (uint64_t)number_at(columns, COLUMN_CALL)),
        .count = (uint64_t)number_at(columns, COLUMN_COUNT),
        .root = (int)number_at(columns, COLUMN_ROOT),
        .step = (uint32_t)number_at(columns, COLUMN_STEP),
        .flags = (uint8_t)number_at(columns, COLUMN_FLAGS),
        .has_checksum = checksum != NULL,
        .checksum = checksum != NULL ? strtoull(checksum, NULL, HEXADECIMAL) : 0,
    };
    if (row.call != NULL && row.sequence != 0) {
        row_array *rows = is_transfer(row.call->kind) ? &member->transfers : &member->collectives;
        row.order = (uint32_t)rows->count;
        APPEND(*rows, row);
    }
}

static void read_progress(struct member *member, const json_t *record)
{
    const json_t *peers = json_object_get(record, "peers");
    member->device = (int)number_field(record, "device");
    member->issued = (uint64_t)number_field(record, "issued");
    member->done = (uint64_t)number_field(record, "done");
    member->has_failed = flag_field(record, "failed");
    member->channels.count = peers != NULL ? 0 : member->channels.count;
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const json_t *counts = json_array_get(peers, i);
        int peer = (int)number_at(counts, 0);
        APPEND(member->channels, (struct channel_end){peer, ROUND_SEND, number_at(counts, 1)});
        APPEND(member->channels, (struct channel_end){peer, ROUND_RECEIVE, number_at(counts, 2)});
    }
}

static void read_digest(struct member *member, const json_t *record)
{
    APPEND(member->blocks, (struct block){
                               .first = (uint64_t)number_field(record, "first"),
                               .last = (uint64_t)number_field(record, "last"),
                               .calls = (uint32_t)number_field(record, "calls"),
                               .checked = (uint32_t)number_field(record, "checked"),
                               .data = (uint32_t)number_field(record, "data"),
                               .member = member,
                           });
}

bool read_round_record(struct process *process, struct table *calls_by_id, const char *type,
                       json_t *record)
{
    struct member *member = member_numbered(process, number_field(record, "communicator"));
    if (member != NULL && strcmp(type, "rounds") == 0) {
        const json_t *rows = json_object_get(record, "rows");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            read_row(member, calls_by_id, json_array_get(rows, i));
        }
    } else if (member != NULL && strcmp(type, "progress") == 0) {
        read_progress(member, record);
    } else if (member != NULL && strcmp(type, "digest") == 0) {
        read_digest(member, record);
    } else if (strcmp(type, "communicator") == 0) {
        read_communicator(process, record);
    } else if (strcmp(type, "call") == 0) {
        const struct call_site *call = intern_call(record);
        if (call != NULL) {
            table_put(calls_by_id, (uint64_t)number_field(record, "id"), (void *)call);
        }
    } else {
        return false;
    }
    return true;
}

static void keep_latest(row_array *rows, int (*compare)(const void *, const void *))
{
    size_t ordered = 1;
    while (ordered < rows->count &&
           compare(&rows->items[ordered - 1], &rows->items[ordered]) <= 0) {
        ordered++;
    }
    if (ordered < rows->count) {
        SORT(*rows, compare);
    }
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (kept == 0 || compare(&rows->items[kept - 1], &rows->items[i]) != 0) {
            rows->items[kept++] = rows->items[i];
        } else if (rows->items[i].order > rows->items[kept - 1].order) {
            rows->items[kept - 1] = rows->items[i];
        }
    }
    size_t size = kept * sizeof(struct row);
    *rows = (row_array){kept > 0 ? heap_grow(rows->items, size, size) : rows->items, kept, kept};
}

static int compare_channels(const void *a, const void *b)
{
    const struct channel_end *left = a;
    const struct channel_end *right = b;
    return IN_TURN(COMPARE(left->peer, right->peer), COMPARE(left->kind, right->kind),
                   COMPARE(right->count, left->count));
}

/* A busy process logs its newest transfers more often than its counts. */
static void count_transfers(struct member *member)
{
    const row_array *rows = &member->transfers;
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];
        if (i + 1 == rows->count || row[1].root != row->root ||
            row[1].call->kind != row->call->kind) {
            APPEND(member->channels,
                   (struct channel_end){row->root, row->call->kind, row->sequence});
        }
    }
    SORT(member->channels, compare_channels);
    struct channel_end *ends = member->channels.items;
    size_t kept = 0;
    for (size_t i = 0; i < member->channels.count; i++) {
        if (kept == 0 || ends[kept - 1].peer != ends[i].peer ||
            ends[kept - 1].kind != ends[i].kind) {
            ends[kept++] = ends[i];
        }
    }
    member->channels.count = kept;
}

void finish_rounds(struct process *process)
{
    for (size_t i = 0; i < process->members.count; i++) {
        struct member *member = process->members.items[i];
        row_array *rows = &member->collectives;
        keep_latest(rows, compare_collectives);
        /* Those were logged, and then refused by NCCL. */
        while (rows->count > 0 && rows->items[rows->count - 1].sequence > member->issued) {
            rows->count--;
        }
        keep_latest(&member->transfers, compare_transfers);
        count_transfers(member);
    }
}
