#include "reducers/scan/board.h"

#include "common/base/heap.h"

struct board {
    volatile struct scan_board *memory;
    uint64_t last_place;
    struct channel channels[SCAN_CHANNEL_COUNT];
    struct channel *free_channels[SCAN_CHANNEL_COUNT];
    uint32_t free_count;
};

struct board *board_create(struct scan_board *memory)
{
    struct board *board = HEAP_NEW(struct board);
    board->memory = memory;
    for (uint32_t index = SCAN_CHANNEL_COUNT; index-- > 0;) {
        board->channels[index].index = index;
        board_return_channel(board, &board->channels[index]);
    }
    return board;
}

struct channel *board_take_channel(struct board *board)
{
    return board->free_count > 0 ? board->free_channels[--board->free_count] : NULL;
}

void board_return_channel(struct board *board, struct channel *channel)
{
    /* The device's count goes on into the next graph, and may include launches that were not seen.
     */
    channel->launches = board->memory->channels[channel->index].started;
    board->free_channels[board->free_count++] = channel;
}

uint64_t board_open_replay(struct board *board, struct channel *channel, uint64_t place_count)
{
    volatile struct scan_channel *shared = &board->memory->channels[channel->index];
    uint64_t replay = ++channel->launches;
    if (replay - shared->started > SCAN_REPLAYS_AHEAD) {
        return SCAN_NO_PLACE;
    }
    uint64_t first_place = board->last_place + 1;
    board->last_place += place_count;
    shared->posts[replay % SCAN_REPLAYS_AHEAD].first_place = first_place;
    shared->posts[replay % SCAN_REPLAYS_AHEAD].place_count = place_count;
    shared->posts[replay % SCAN_REPLAYS_AHEAD].replay = replay;
    return first_place;
}

void board_cancel_replay(struct board *board, struct channel *channel)
{
    uint64_t replay = channel->launches--;
    volatile struct scan_post *post =
        &board->memory->channels[channel->index].posts[replay % SCAN_REPLAYS_AHEAD];
    if (post->replay == replay) {
        post->replay = 0;
    }
}

bool board_post(struct board *board, struct scan_order order)
{
    const uint64_t place = order.place;
    volatile uint32_t *cell = &board->memory->cells[place % SCAN_CELL_COUNT];
    uint64_t holder = board->memory->orders[*cell].place;
    bool is_taken = holder != SCAN_NO_PLACE && holder % SCAN_CELL_COUNT == place % SCAN_CELL_COUNT;
    if (is_taken && holder != place) {
        return false;
    }
    order.next = is_taken ? *cell : SCAN_NO_SLOT;
    /* A running replay may come by through a stale cell, so the place is written last. */
    order.place = SCAN_NO_PLACE;
    board->memory->orders[order.job.slot] = order;
    board->memory->orders[order.job.slot].place = place;
    *cell = order.job.slot;
    return true;
}

void board_withdraw(struct board *board, uint32_t slot)
{
    board->memory->orders[slot].place = SCAN_NO_PLACE;
}
