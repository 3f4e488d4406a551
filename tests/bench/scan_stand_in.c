/*
 * Stands in for the scan kernels on a simulator that runs no kernel. Every scan finds values from
 * 1 to 2, so the guard's host side does all the work of a healthy job. See docs/simulator.md.
 */
#include <limits.h>
#include <string.h>

#include "reducers/scan/job.h"
#include "sim/shared/stand_in.h"

struct node_params {
    uint64_t ring;
    uint32_t channel;
    uint32_t position;
};

/* For one context: the first place of each executable graph's running replay. */
static uint64_t first_places[SCAN_CHANNEL_COUNT];

static void complete(const struct scan_job *job, struct scan_slot *slots)
{
    const uint64_t two = 1ULL << (job->width * CHAR_BIT - 2);
    const uint64_t one = two - (1ULL << job->mantissa_bits);
    slots[job->slot].result = (struct scan_result){
        .first_bad = SCAN_NO_INDEX,
        .abs_min = one,
        .abs_max = two,
        .checksum = job->run_elements, /* so that ranks agree on what they exchange */
    };
    __atomic_store_n(&slots[job->slot].sequence, job->sequence, __ATOMIC_RELEASE);
}

static bool scan_batch(const struct sim_stand_in_launch *launch)
{
    const unsigned char *entries =
        (const unsigned char *)launch->params + offsetof(struct scan_many, entries);
    struct scan_batch_header header;
    memcpy(&header, launch->params, sizeof(header));
    struct scan_slot *slots = launch->resolve(header.slots, SCAN_SLOT_COUNT * sizeof(*slots));
    /* Gates are clean like all else, so nothing behind them runs. */
    const uint32_t count = header.gate_count > 0 ? header.gate_count : header.job_count;
    for (uint32_t i = 0; slots != NULL && i < count; i++) {
        struct scan_job job;
        memcpy(&job, entries + i * sizeof(union scan_entry), sizeof(job));
        complete(&job, slots);
    }
    return slots != NULL;
}

static struct scan_ring *ring_of_node(const struct sim_stand_in_launch *launch,
                                      struct node_params *params)
{
    *params = (struct node_params){0};
    memcpy(params, launch->params,
           launch->param_bytes < sizeof(*params) ? launch->param_bytes : sizeof(*params));
    return launch->resolve(params->ring, sizeof(struct scan_ring));
}

static bool count_replay(const struct sim_stand_in_launch *launch)
{
    struct node_params params;
    struct scan_ring *ring = ring_of_node(launch, &params);
    if (ring == NULL) {
        return false;
    }
    struct scan_channel *channel = &ring->board.channels[params.channel];
    const uint64_t replay = channel->started + 1;
    const struct scan_post post = channel->posts[replay % SCAN_REPLAYS_AHEAD];
    first_places[params.channel] = post.replay == replay ? post.first_place : SCAN_NO_PLACE;
    __atomic_store_n(&channel->started, replay, __ATOMIC_RELEASE);
    return true;
}

static bool scan_posted(const struct sim_stand_in_launch *launch)
{
    struct node_params params;
    struct scan_ring *ring = ring_of_node(launch, &params);
    if (ring == NULL || first_places[params.channel] == SCAN_NO_PLACE) {
        return ring != NULL;
    }
    const uint64_t place = first_places[params.channel] + params.position;
    uint32_t slot = ring->board.cells[place % SCAN_CELL_COUNT];
    while (slot != SCAN_NO_SLOT && ring->board.orders[slot].place == place) {
        const struct scan_order order = ring->board.orders[slot];
        complete(&order.job, ring->slots);
        slot = order.next;
    }
    return true;
}

const struct sim_stand_in sim_stand_ins[] = {
    {"guard_scan_few", scan_batch},
    {"guard_scan_many", scan_batch},
    {"guard_scan_count", count_replay},
    {"guard_scan_posted", scan_posted},
    {NULL, NULL},
};
