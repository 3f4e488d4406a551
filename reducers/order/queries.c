#include "reducers/order/queries.h"

#include "common/model/progress.h"

enum {
    REMEMBERED_ADVANCES = 256
};

/* An answer that took an asker further along one lane. */
struct advance {
    struct moment from;
    uint64_t answer;
};

struct knowledge {
    struct clock seen;
    struct advance advances[REMEMBERED_ADVANCES];
    uint64_t advance_count;
};

static struct knowledge knowledge_of[ASKER_COUNT];
static uint64_t answer_count;
static uint64_t open_questions; /* of the job, since the last op */
static uint64_t op_index_then;

/* A job that asks again after a "not yet", with no work in between, is waiting. */
enum asker queries_note_question(void)
{
    if (op_index_then != next_op_index()) {
        op_index_then = next_op_index();
        open_questions = 0;
    }
    return open_questions++ > 0 ? ASKER_POLLING_JOB : ASKER_JOB;
}

void queries_note_answer(enum asker asker, const struct clock *work)
{
    struct knowledge *knowledge = &knowledge_of[asker];
    answer_count++;
    open_questions -= (asker == ASKER_JOB || asker == ASKER_POLLING_JOB) && open_questions > 0;
    for (uint32_t lane = 0; lane < work->size; lane++) {
        if (!clock_has_passed(&knowledge->seen, clock_last(work, lane))) {
            knowledge->advances[knowledge->advance_count++ % REMEMBERED_ADVANCES] =
                (struct advance){clock_last(&knowledge->seen, lane), answer_count};
        }
    }
    clock_join(&knowledge->seen, work);
}

uint64_t queries_answered(void)
{
    return answer_count;
}

bool asker_had_seen(enum asker asker, struct moment moment, uint64_t answers)
{
    const struct knowledge *knowledge = &knowledge_of[asker];
    if (!clock_has_passed(&knowledge->seen, moment)) {
        return false;
    }
    for (size_t i = 0; i < min_u64(knowledge->advance_count, REMEMBERED_ADVANCES); i++) {
        const struct advance *advance = &knowledge->advances[i];
        if (advance->answer > answers && advance->from.lane == moment.lane &&
            advance->from.tick < moment.tick) {
            return false;
        }
    }
    return true;
}
