#include "reducers/collectives/bad_sends.h"

#include "reducers/order/race.h"
#include "reducers/provenance/crossings.h"

enum {
    /* Where the job's steps are not known. */
    LONGEST_GAP_IN_ROUNDS = 64
};

static struct bad_sends runs[BAD_SENDS_LIMIT];
static uint64_t last_number;

static bool is_stale(const struct bad_sends *run, struct round_name round, uint32_t step)
{
    if (step != 0) {
        return step > run->last_step + 1;
    }
    return run->first.communicator == round.communicator && run->first.peer == round.peer &&
           round.sequence > run->last_sequence + LONGEST_GAP_IN_ROUNDS;
}

static bool continues(const struct bad_sends *run, const struct origin *origin,
                      struct round_name round)
{
    return run->number != 0 && !run->is_over && run->origin_key == origin_key(origin) &&
           run->badness == origin->badness && run->first.communicator == round.communicator &&
           run->first.peer == round.peer;
}

/* Without a free place, the newest gives way: the older ones are the likelier causes. */
static struct bad_sends *place_for(const struct origin *origin, struct round_name round,
                                   uint32_t step)
{
    struct bad_sends *place = runs;
    for (struct bad_sends *run = runs; run < runs + BAD_SENDS_LIMIT; run++) {
        if (run->number != 0 && !run->is_over && is_stale(run, round, step)) {
            run->is_over = true;
            run->has_news = true;
        }
        if (continues(run, origin, round)) {
            return run;
        }
        if (place->number != 0 && (run->number == 0 || run->number > place->number)) {
            place = run;
        }
    }
    place->number = 0;
    return place;
}

static void note_origin(struct origin *origin, struct round_name round, uint32_t step)
{
    struct bad_sends *run = place_for(origin, round, step);
    if (run->number == 0) {
        const struct placed_origin *placed = place_origin(origin);
        *run = (struct bad_sends){
            .number = ++last_number,
            .first = round,
            .origin_key = origin_key(origin),
            .fault = origin->race != NULL ? origin->race->fault : 0,
            .kind = origin_kind(origin),
            .born = placed != NULL ? placed->origin.producer.label : origin->producer.label,
            .badness = origin->badness,
            .dtype = origin->dtype,
            .nan_count = origin->result.nan_count,
            .inf_count = origin->result.inf_count,
            .input_abs_max = origin->producer.cause == CAUSE_COMPUTED ? origin->input_abs_max : 0,
            .arrival = origin->arrival,
            .is_silenced = origin_is_silenced(origin),
        };
    }
    run->first.sequence = min_u64(run->first.sequence, round.sequence);
    run->last_sequence = max_u64(run->last_sequence, round.sequence);
    run->last_step = step;
    run->has_news = true;
}

void bad_sends_note(const struct version *sent, struct round_name round, uint32_t step)
{
    for (enum badness badness = 0; badness < BADNESS_COUNT && sent->has_result; badness++) {
        struct origin *origin = sent->origins[badness];
        if (origin != NULL && origin_is_accident(origin)) {
            note_origin(origin, round, step);
        }
    }
}

size_t bad_sends_take_news(struct bad_sends news[BAD_SENDS_LIMIT])
{
    size_t count = 0;
    for (struct bad_sends *run = runs; run < runs + BAD_SENDS_LIMIT; run++) {
        if (run->number != 0 && run->has_news) {
            news[count++] = *run;
            run->has_news = false;
            run->is_announced = true;
            run->number = run->is_over ? 0 : run->number;
        }
    }
    return count;
}

void bad_sends_repeat_news(void)
{
    for (struct bad_sends *run = runs; run < runs + BAD_SENDS_LIMIT; run++) {
        run->has_news = true;
    }
}
