#include "report/records/communicator_news.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/model/progress.h"
#include "reducers/collectives/collective_calls.h"
#include "report/log/budget.h"
#include "report/log/record.h"
#include "report/records/describe.h"

enum {
    FEW_PEERS = 16
};

static void log_call(const struct round *round, uint32_t id)
{
    struct text line = record_begin("call");
    record_add_number(&line, "id", id);
    record_add_string(&line, "op", round->op);
    record_add_string(&line, "kind", round_kind_name(round->call.kind));
    record_add_string(&line, "dtype", round->call.type);
    record_add_string(&line, "reduction", round->call.reduction);
    record_add_shown_stack(&line, named_site(round->site));
    record_end_as(&line, LOG_NOTEWORTHY);
}

static uint32_t call_id_of(const struct round *round)
{
    static struct table ids;
    uint64_t key = hash_string(hash_mix(0, round->site->digest), round->op);
    key = hash_mix(hash_mix(key, (uintptr_t)round->call.type), (uintptr_t)round->call.reduction);
    uintptr_t id = (uintptr_t)table_get(&ids, key);
    if (id == 0) {
        id = ids.count + 1;
        table_put(&ids, key, (void *)id);
        log_call(round, (uint32_t)id);
    }
    return (uint32_t)id;
}

/* Where the GPU has got to: in a hang, the round that explains it. */
static uint64_t frontier_of(const struct communicator *communicator, enum lane_kind kind)
{
    return kind == LANE_COLLECTIVES ? communicator->done : communicator->lanes[kind].settled;
}

/* From the end down, until the news has `most` rounds. False if some are left. */
static bool take_rounds(const struct round_lane *lane, uint64_t start, uint64_t end, size_t most,
                        struct news *news)
{
    start = max_u64(start, oldest_position(lane));
    for (uint64_t position = min_u64(end, lane->opened); position > start; position--) {
        struct round *round = round_at(lane, position - 1);
        if (!round->is_logged && news->round_count == most) {
            return false;
        }
        if (!round->is_logged) {
            round->is_logged = true;
            news->rounds[news->round_count++] = *round;
        }
    }
    return true;
}

/* Half go to the rounds around the frontier, and the rest to the newest. */
static bool take_lane(const struct communicator *communicator, enum lane_kind kind, size_t limit,
                      struct news *news)
{
    const struct round_lane *lane = &communicator->lanes[kind];
    size_t most = news->round_count + limit;
    uint64_t frontier = frontier_of(communicator, kind);
    uint64_t reach = limit / 4;
    take_rounds(lane, frontier - min_u64(frontier, reach), frontier + reach, most, news);
    return take_rounds(lane, 0, lane->opened, most, news);
}

static int compare_rounds(const void *left, const void *right)
{
    uint64_t a = ((const struct round *)left)->op_index;
    uint64_t b = ((const struct round *)right)->op_index;
    return (a < b) - (a > b);
}

void take_news(struct communicator *communicator, size_t limit, bool is_busy, struct news *news)
{
    bool has_peers = communicator->peers != NULL;
    bool omits_peers = is_busy && communicator->size > FEW_PEERS;
    news->communicator = *communicator;
    news->round_count = 0;
    news->peers = NULL;
    communicator->has_backlog = has_peers && omits_peers;
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        if (!take_lane(communicator, kind, limit, news)) {
            communicator->has_backlog = true;
        }
    }
    if (has_peers && !omits_peers) {
        size_t size = (size_t)communicator->size * sizeof(*news->peers);
        news->peers = memcpy(heap_allocate(size), communicator->peers, size);
    }
    communicator->waiting_digest_count = 0;
    communicator->has_news = false;
    communicator->is_announced = true;
}

static void log_communicator(const struct communicator *communicator, enum log_class class)
{
    struct text line = record_begin("communicator");
    record_add_number(&line, "number", communicator->number);
    record_add_hexadecimal(&line, "id", communicator->id);
    record_add_number(&line, "rank", communicator->rank);
    record_add_number(&line, "size", communicator->size);
    record_end_as(&line, class);
}

static void log_digest(const struct digest *digest, uint32_t communicator, enum log_class class)
{
    struct text line = record_begin("digest");
    record_add_number(&line, "communicator", communicator);
    record_add_number(&line, "first", (int64_t)digest->first);
    record_add_number(&line, "last", (int64_t)digest->last);
    record_add_number(&line, "calls", digest->calls);
    record_add_number(&line, "checked", digest->checked);
    record_add_number(&line, "data", digest->data);
    record_end_as(&line, class);
}

static void add_rows(struct text *line, const struct news *news)
{
    text_add(line, ",\"rows\":[");
    for (size_t i = news->round_count; i-- > 0;) {
        const struct round *round = &news->rounds[i];
        record_begin_row(line);
        text_add(line, "%" PRIu64 ",%u,%" PRIu64 ",%d,%u,%u", round->sequence, news->call_ids[i],
                 round->call.count, round->call.root, step_number(round->step), round->flags);
        if (round->has_checksum) {
            text_add(line, ",\"%016" PRIx64 "\"", round->checksum);
        }
        text_add(line, "]");
    }
    text_add(line, "]");
}

static void add_progress(struct text *line, const struct news *news)
{
    const struct communicator *communicator = &news->communicator;
    record_add_number(line, "communicator", communicator->number);
    record_add_number(line, "device", communicator->device);
    record_add_number(line, "issued", (int64_t)communicator->lanes[LANE_COLLECTIVES].opened);
    record_add_number(line, "done", (int64_t)communicator->done);
    record_add_number(line, "transfers", (int64_t)communicator->lanes[LANE_TRANSFERS].opened);
    text_add(line, ",\"failed\":%s", communicator->has_failed ? "true" : "false");
    if (news->peers == NULL) {
        return;
    }
    text_add(line, ",\"peers\":[");
    for (int peer = 0; peer < communicator->size; peer++) {
        const struct peer_counts *counts = &news->peers[peer];
        if (counts->sent != 0 || counts->received != 0) {
            record_begin_row(line);
            text_add(line, "%d,%" PRIu64 ",%" PRIu64 "]", peer, counts->sent, counts->received);
        }
    }
    text_add(line, "]");
}

/* The blocks that are not full stand for the rounds that the budget left out. */
static void log_digests(const struct communicator *communicator, bool is_last,
                        enum log_class lasting)
{
    for (size_t i = 0; i < communicator->waiting_digest_count; i++) {
        const struct digest *digest = &communicator->waiting_digests[i];
        if (digest->is_lasting || (is_last ? budget_left_at_end() : budget_left()) > 0) {
            log_digest(digest, communicator->number, digest->is_lasting ? lasting : LOG_PASSING);
        }
    }
    if (is_last && communicator->long_block.last > FEWEST_ROUNDS) {
        log_digest(&communicator->long_block, communicator->number, lasting);
    }
    if (is_last && communicator->short_block.first > communicator->long_block.first &&
        budget_left_at_end() > 0) {
        log_digest(&communicator->short_block, communicator->number, LOG_PASSING);
    }
}

void log_news(struct news *news, bool is_last, enum log_class lasting)
{
    const struct communicator *communicator = &news->communicator;
    if (!communicator->is_announced) {
        log_communicator(communicator, lasting);
    }
    log_digests(communicator, is_last, lasting);
    qsort(news->rounds, news->round_count, sizeof(*news->rounds), compare_rounds);
    for (size_t i = 0; i < news->round_count; i++) {
        news->call_ids[i] = call_id_of(&news->rounds[i]);
    }
    if (news->round_count > 0) {
        struct text rounds = record_begin("rounds");
        record_add_number(&rounds, "communicator", communicator->number);
        add_rows(&rounds, news);
        record_end_as(&rounds, LOG_PASSING);
    }
    struct text progress = record_begin("progress");
    add_progress(&progress, news);
    record_end_as(&progress, is_last ? lasting : LOG_PASSING);
    heap_free(news->peers);
}

static void mark_unlogged(const struct round_lane *lane, uint64_t middle)
{
    uint64_t start = max_u64(middle - min_u64(middle, FEWEST_ROUNDS), oldest_position(lane));
    uint64_t end = min_u64(middle + FEWEST_ROUNDS, lane->opened);
    for (uint64_t position = start; position < end; position++) {
        struct round *round = round_at(lane, position);
        round->is_logged = round->communicator == NULL;
    }
}

void repeat_news(struct communicator *communicator)
{
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        mark_unlogged(&communicator->lanes[kind], communicator->lanes[kind].opened);
        mark_unlogged(&communicator->lanes[kind], frontier_of(communicator, kind));
    }
    communicator_note_news(communicator);
}
