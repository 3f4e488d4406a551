#include "reducers/order/round_trips.h"

enum {
    REMEMBERED_TRANSFERS = 32
};

struct send {
    const void *communicator;
    struct clock after;
    uint64_t number;
};

struct receive {
    const void *communicator;
    struct moment moment;
    uint64_t last_cause; /* the number of the last send that was issued before it had ended */
};

static struct send sends[REMEMBERED_TRANSFERS];
static struct receive receives[REMEMBERED_TRANSFERS];
static uint64_t send_count;
static uint64_t receive_count;

static void note_send(const struct collective *collective)
{
    struct send *send = &sends[send_count++ % REMEMBERED_TRANSFERS];
    send->communicator = collective->communicator;
    send->number = send_count;
    clock_clear(&send->after);
    clock_join(&send->after, &collective->stream->clock);
    for (size_t i = 0; i < min_u64(receive_count, REMEMBERED_TRANSFERS); i++) {
        if (host_has_passed(receives[i].moment) == UNORDERED) {
            receives[i].last_cause = send_count;
        }
    }
}

void round_trips_note(const struct collective *collective)
{
    const struct stream *stream = collective->stream;
    if (collective->call.kind == ROUND_SEND) {
        note_send(collective);
    } else if (collective->call.kind == ROUND_RECEIVE) {
        receives[receive_count++ % REMEMBERED_TRANSFERS] = (struct receive){
            collective->communicator, clock_last(&stream->clock, stream->lane), send_count};
    }
}

static bool may_answer(const struct receive *receive, const struct send *send)
{
    return receive->communicator != send->communicator && send->number <= receive->last_cause &&
           !clock_has_passed(&send->after, receive->moment);
}

bool round_trip_may_order(struct moment moment, const struct stream *stream)
{
    for (size_t i = 0; i < min_u64(send_count, REMEMBERED_TRANSFERS); i++) {
        if (!clock_has_passed(&sends[i].after, moment)) {
            continue;
        }
        for (size_t j = 0; j < min_u64(receive_count, REMEMBERED_TRANSFERS); j++) {
            if (may_answer(&receives[j], &sends[i]) &&
                stream_has_passed(stream, receives[j].moment) != UNORDERED) {
                return true;
            }
        }
    }
    return false;
}
