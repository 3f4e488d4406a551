#include "reducers/values/exchanges.h"

enum {
    MOST_TRANSFERS_IN_CALL = 4096
};

static const struct race *sent_race;
static struct op_label send;
static uint64_t send_index;

const struct race *exchange_follow_race(const struct pending_op *pending)
{
    for (size_t i = 0; i < pending->input_count; i++) {
        if (pending->inputs[i].version->race != NULL) {
            sent_race = pending->inputs[i].version->race;
            send = pending->label;
            send_index = pending->index;
        }
    }
    bool is_same_call = pending->label.site == send.site && pending->label.step == send.step &&
                        pending->index < send_index + MOST_TRANSFERS_IN_CALL;
    return pending->input_count == 0 && is_same_call ? sent_race : NULL;
}
