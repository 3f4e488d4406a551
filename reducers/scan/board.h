/*
 * How scans get into a graph's replay. The graph's scan nodes are fixed and name no buffer. Before
 * each launch the host posts what they are to scan, on a board in mapped host memory.
 */
#ifndef GUARD_SCAN_BOARD_H
#define GUARD_SCAN_BOARD_H

#include "common/base/support.h"
#include "reducers/scan/job.h"

struct board;

/* An executable graph's own share of the board. */
struct channel {
    uint32_t index;
    uint64_t launches;
};

/* None of these makes a CUDA call. Calls to them must not overlap. */
struct board *board_create(struct scan_board *memory);

/* NULL when all are taken. One may be returned only when its last replay has finished. */
struct channel *board_take_channel(struct board *board);
void board_return_channel(struct board *board, struct channel *channel);

/*
 * To be called for every launch. Returns the first of that many places, one for each scan node of
 * this replay, or SCAN_NO_PLACE when too many of the graph's replays have yet to start.
 */
uint64_t board_open_replay(struct board *board, struct channel *channel, uint64_t place_count);

/* Takes back the last board_open_replay, after a launch that failed. */
void board_cancel_replay(struct board *board, struct channel *channel);

/* False when the place's cell still serves an earlier replay. */
bool board_post(struct board *board, struct scan_order order);
void board_withdraw(struct board *board, uint32_t slot);

#endif
