#include "reducers/order/disputes.h"

enum {
    REMEMBERED_DISPUTES = 1024
};

struct dispute {
    struct range range;
    uint64_t index;
    const struct race *race;
};

static struct dispute disputes[REMEMBERED_DISPUTES];
static uint64_t dispute_count;
static uint64_t first_sure_index; /* no dispute of this op or a later one has been forgotten */

void disputes_add(struct range range, uint64_t index, const struct race *race)
{
    struct dispute *place = &disputes[dispute_count % REMEMBERED_DISPUTES];
    if (dispute_count++ >= REMEMBERED_DISPUTES) {
        first_sure_index = max_u64(first_sure_index, place->index + 1);
    }
    *place = (struct dispute){range, index, race};
}

bool disputes_exist(void)
{
    return dispute_count > 0;
}

bool range_is_disputed(struct range range, uint64_t since)
{
    for (size_t i = 0; i < min_u64(dispute_count, REMEMBERED_DISPUTES); i++) {
        if (disputes[i].index >= since && range_overlaps(disputes[i].range, range)) {
            return true;
        }
    }
    return since < first_sure_index;
}

const struct race *race_found_after(struct range range, const struct op_label *op, uint64_t index)
{
    for (size_t i = 0; i < min_u64(dispute_count, REMEMBERED_DISPUTES); i++) {
        const struct race *race = disputes[i].race;
        if (race != NULL && race->is_certain && disputes[i].index > index &&
            range_overlaps(disputes[i].range, range) && race->earlier.name == op->name &&
            race->earlier.site->digest == op->site->digest) {
            return race;
        }
    }
    return NULL;
}
