/* The news of one communicator: taken with the communicators' lock, and logged without it. */
#ifndef GUARD_COMMUNICATOR_NEWS_H
#define GUARD_COMMUNICATOR_NEWS_H

#include "reducers/collectives/communicators.h"
#include "report/log/log_file.h"

enum {
    FEWEST_ROUNDS = 4
};

/* A copy, so that the job's threads never wait for formatting or for the disk. */
struct news {
    struct communicator communicator;
    struct round rounds[LANE_COUNT * ROUND_WINDOW];
    uint32_t call_ids[LANE_COUNT * ROUND_WINDOW];
    size_t round_count;
    struct peer_counts *peers; /* or NULL */
};

/* At most `limit` rounds of each lane. While the job is busy, a long list of peers waits. */
void take_news(struct communicator *communicator, size_t limit, bool is_busy, struct news *news);

/* The class is for the records that should last as long as the log tells of the communicator. */
void log_news(struct news *news, bool is_last, enum log_class lasting);

/* With the lock: makes news again of the rounds that would explain a hang. */
void repeat_news(struct communicator *communicator);

#endif
