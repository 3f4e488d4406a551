/* What a process was last doing and with how much of which GPUs, in case it is killed. */
#ifndef GUARD_VITALS_H
#define GUARD_VITALS_H

#include <stdatomic.h>

#include "common/model/op.h"
#include "common/results/gauges.h"

enum {
    VITALS_MAX_GPUS = 64,
    GPU_UUID_BYTES = 16
};

struct gpu {
    atomic_bool is_known;
    unsigned char uuid[GPU_UUID_BYTES];
    uint64_t capacity; /* in bytes */
};

struct latest_reading {
    _Atomic double value;
    _Atomic uint32_t step; /* 0 while there has been none */
};

/* A reader may see parts of two ops, which is good enough for "about here". */
struct vitals {
    _Atomic(const char *) op;
    _Atomic(const struct site *) site;
    _Atomic uint64_t index;
    _Atomic uint32_t step;
    _Atomic uint64_t device_bytes; /* of the allocations that were seen */
    atomic_bool has_several_devices;
    atomic_bool fails_after_bad_value; /* which is an error */
    struct latest_reading gauges[GAUGE_COUNT];
    _Atomic uint64_t spikes;
    struct gpu gpus[VITALS_MAX_GPUS];
};

extern struct vitals vitals;

static inline void vitals_note_op(const struct op *op)
{
    atomic_store_explicit(&vitals.op, op->name, memory_order_release);
    atomic_store_explicit(&vitals.site, op->site, memory_order_release);
    atomic_store_explicit(&vitals.index, op->index, memory_order_relaxed);
    atomic_store_explicit(&vitals.step, op->step, memory_order_relaxed);
}

void vitals_note_gpu(int device, const void *uuid, uint64_t capacity);

#endif
