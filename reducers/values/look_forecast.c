#include "reducers/values/look_forecast.h"

#include <stdatomic.h>

#include "common/launch/launch.h"
#include "reducers/memory/memory.h"
#include "reducers/sampling/watch.h"

enum {
    SLOT_COUNT = 4096,
    INPUT_LIMIT = 16,
    /* An input that a sample has scanned is in no plan, so one lesson may leave it out. */
    LESSONS = 2,
};

struct record {
    _Alignas(uint64_t) uint32_t tag;
    uint16_t inputs;
    bool ends_look;
    uint8_t lessons;
};

static _Atomic struct record records[SLOT_COUNT];

static _Atomic struct record *slot_of(uint64_t key)
{
    return &records[hash_slot(key, SLOT_COUNT)];
}

static struct record record_of(uint64_t key)
{
    struct record record = atomic_load_explicit(slot_of(key), memory_order_relaxed);
    return record.tag == (uint32_t)key ? record : (struct record){.tag = (uint32_t)key};
}

/* The footprint says which list of operands the bits are of. */
static uint64_t key_of(const struct work *work)
{
    const struct op *op = work->op;
    uint64_t place = hash_mix(hash_mix(0, (uintptr_t)op->site), (uintptr_t)op->scope.module);
    uint64_t act = hash_mix(hash_mix(place, (uintptr_t)op->scope.node), (uintptr_t)op->name);
    return hash_mix(hash_mix(act, watch_ops_left_in_look()), work->footprint);
}

/* Of those that the job's thread knows by itself, or NULL. */
static const struct access *operand_of(const struct work *work, size_t index)
{
    if (work->launch == NULL || work->footprint == FOOTPRINT_FOUND) {
        return index < work->op->access_count ? &work->op->accesses[index] : NULL;
    }
    const struct operator_call *call = work->launch->operator_call;
    return call != NULL && index < call->argument_count ? &call->arguments[index].access : NULL;
}

static bool is_dense_input(const struct access *access)
{
    return access != NULL && access->direction & READS && dtype_is_float(access->dtype) &&
           access->view.rank == 0 && access->view.run != 0;
}

bool forecast_fetch(struct work *work)
{
    uint64_t key = key_of(work);
    struct record record = record_of(key);
    work->forecast = (struct forecast){key, record.inputs, record.ends_look, NULL};
    return record.lessons == LESSONS;
}

const struct sweep_plan *forecast_plan(const struct work *work)
{
    struct sweep_plan *plan = sweep_plan_begin();
    for (size_t i = 0; i < INPUT_LIMIT; i++) {
        if (!(work->forecast.inputs & 1U << i)) {
            continue;
        }
        const struct access *input = operand_of(work, i);
        if (!is_dense_input(input) ||
            !memory_is_scannable_in(NULL, view_range(&input->view), work->op->stream->context)) {
            return NULL;
        }
        plan->tensors[plan->count++] =
            (struct swept_tensor){.range = view_range(&input->view), .dtype = input->dtype};
    }
    return plan;
}

/* Its bit, or 0 if the op reads only a part of it. */
static uint16_t input_for(const struct work *work, const struct swept_tensor *tensor)
{
    for (size_t i = 0; i < INPUT_LIMIT; i++) {
        const struct access *input = operand_of(work, i);
        if (is_dense_input(input) &&
            swept_tensor_is(tensor, view_range(&input->view), input->dtype)) {
            return (uint16_t)(1U << i);
        }
    }
    return 0;
}

void forecast_learn(const struct work *work, const struct sweep_plan *plan)
{
    struct record record = record_of(work->forecast.key);
    if (record.ends_look != plan->ends_look || record.lessons == LESSONS) {
        record = (struct record){.tag = record.tag, .ends_look = plan->ends_look};
    }
    record.lessons++;
    for (size_t i = 0; i < plan->count; i++) {
        uint16_t input = input_for(work, &plan->tensors[i]);
        record.inputs |= input;
        record.lessons = input != 0 ? record.lessons : 0;
    }
    atomic_store_explicit(slot_of(work->forecast.key), record, memory_order_relaxed);
}

void forecast_forget(const struct work *work)
{
    atomic_store_explicit(slot_of(work->forecast.key), (struct record){0}, memory_order_relaxed);
}
