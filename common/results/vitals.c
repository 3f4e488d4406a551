#include "common/results/vitals.h"

#include <string.h>

struct vitals vitals;

void vitals_note_gpu(int device, const void *uuid, uint64_t capacity)
{
    /* Several threads may meet a new GPU at once. */
    static atomic_bool is_taken[VITALS_MAX_GPUS];
    if (device < 0 || device >= VITALS_MAX_GPUS || atomic_exchange(&is_taken[device], true)) {
        return;
    }
    struct gpu *gpu = &vitals.gpus[device];
    memcpy(gpu->uuid, uuid, sizeof(gpu->uuid));
    gpu->capacity = capacity;
    gpu->is_known = true;
}
