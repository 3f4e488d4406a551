#include "reducers/collectives/weight_samples.h"

#include "common/containers/table.h"

enum {
    SAMPLES_PER_DOUBLING = 32, /* so a million updates make about 500 */
    AWAITING_LIMIT = 64
};

/* Buffers are broadcast along with the weights. A shard is at most half of what was broadcast. */
static const double MOST_BROADCAST_PER_WEIGHT = 1.5;

struct awaiting_sample {
    uint64_t op_index;
    struct weight_set *set;
    struct weight_sample sample;
};

static struct weight_set sets[WEIGHT_SET_LIMIT];
static struct awaiting_sample awaiting[AWAITING_LIMIT];
static size_t awaiting_count;
static uint32_t all_reduces;

struct weight_set *weight_set_at(size_t position)
{
    return position < WEIGHT_SET_LIMIT && sets[position].layout != 0 ? &sets[position] : NULL;
}

void weight_samples_note_round(struct communicator *communicator, const struct round_call *call,
                               const struct op *op)
{
    struct traffic *traffic = &communicator->traffic;
    if (op->access_count == 0 || !dtype_is_float(op->accesses[0].dtype) || communicator->size < 2) {
        return;
    }
    if (traffic->step != op->step) {
        *traffic = (struct traffic){.step = op->step, .broadcast = traffic->broadcast};
    }
    if (call->kind == ROUND_BROADCAST) {
        traffic->broadcast += call->count;
    } else if (call->kind == ROUND_ALL_REDUCE) {
        all_reduces++;
        bool is_backward = op->scope.phase == PHASE_BACKWARD;
        *(is_backward ? &traffic->reduced_in_backward : &traffic->reduced_elsewhere) += call->count;
    }
}

/* NULL if there are too many. */
static struct weight_set *set_of(const struct op *op)
{
    uint64_t layout = 0;
    uint64_t elements = 0;
    for (const struct access *each = op->accesses; each < op->accesses + op->access_count; each++) {
        if (!dtype_is_float(each->dtype)) {
            return NULL;
        }
        layout = hash_mix(hash_mix(layout, each->view.run), each->dtype);
        elements += each->view.run / float_format_of(each->dtype)->size;
    }
    for (struct weight_set *set = sets; set < sets + WEIGHT_SET_LIMIT && layout != 0; set++) {
        if (set->layout == layout || set->layout == 0) {
            set->layout = layout;
            set->elements = elements;
            return set;
        }
    }
    return NULL;
}

static struct weight_sample begin_sample(struct weight_set *set, uint32_t step)
{
    struct weight_sample sample = {++set->updates, step, .all_reduces = all_reduces};
    bool may_have_averaged = false;
    for (const struct communicator *each = communicators_first(); each != NULL; each = each->next) {
        const struct traffic *traffic = &each->traffic;
        if (sample.update == 1 && traffic->broadcast >= set->elements &&
            (double)traffic->broadcast < MOST_BROADCAST_PER_WEIGHT * (double)set->elements) {
            set->broadcast_in = each->number;
        }
        if (traffic->step == step && traffic->reduced_in_backward >= set->elements) {
            sample.reduced_in = each->number;
        }
        may_have_averaged |= traffic->step == step && traffic->reduced_elsewhere >= set->elements;
    }
    set->averagings += may_have_averaged;
    sample.averagings = set->averagings;
    return sample;
}

/* Ever fewer are kept, but the same on every rank. */
static bool is_kept(uint32_t update)
{
    uint32_t stride = 1;
    while (update / stride >= 2 * SAMPLES_PER_DOUBLING) {
        stride *= 2;
    }
    return update % stride == 0;
}

bool weight_samples_note_mark(const struct op *op)
{
    if (op->reads_into != SINK_WEIGHTS) {
        return false;
    }
    communicators_lock();
    struct weight_set *set = communicators_first() != NULL ? set_of(op) : NULL;
    bool is_compared = false;
    if (set != NULL) {
        struct weight_sample sample = begin_sample(set, op->step);
        awaiting[awaiting_count++ % AWAITING_LIMIT] =
            (struct awaiting_sample){op->index, set, sample};
        is_compared = is_kept(sample.update) && (set->broadcast_in != 0 || sample.reduced_in != 0);
    }
    communicators_unlock();
    return is_compared;
}

/* False unless every weight was scanned whole. NaN and inf have findings of their own. */
static bool take_digest(const struct pending_op *pending, uint64_t elements, uint32_t *digest)
{
    uint64_t hash = 0;
    uint64_t scanned = 0;
    for (size_t i = 0; i < pending->input_count; i++) {
        const struct input *input = &pending->inputs[i];
        const struct version *version = input->version;
        if (!version->has_result || version->result.first_bad != SCAN_NO_INDEX ||
            view_size(&version->view) != input->operand_bytes) {
            return false;
        }
        hash = hash_mix(hash, version->result.checksum);
        scanned += version_element_count(version);
    }
    *digest = (uint32_t)hash_mix(hash, 0);
    return scanned == elements;
}

static void keep(struct weight_set *set, struct weight_sample sample)
{
    communicators_lock();
    set->newest = is_kept(sample.update) ? (struct weight_sample){0} : sample;
    if (is_kept(sample.update)) {
        APPEND(set->unlogged, sample);
    }
    communicators_unlock();
}

void weight_samples_note_op(const struct pending_op *pending)
{
    if (pending->reads_into != SINK_WEIGHTS || pending->kind != PENDING_OP) {
        return;
    }
    for (struct awaiting_sample *each = awaiting; each < awaiting + AWAITING_LIMIT; each++) {
        if (each->op_index == pending->index &&
            take_digest(pending, each->set->elements, &each->sample.digest)) {
            keep(each->set, each->sample);
        }
    }
}
