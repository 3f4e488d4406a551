#include "reducers/scan/sweep.h"

#include "common/results/coverage.h"

struct sweep {
    struct scanner *scanner;
    size_t gate_count;
    size_t count;
    struct scan_ticket tickets[SCAN_MANY_ENTRIES];
    struct swept_tensor tensors[];
};

static void destroy(struct sweep *sweep)
{
    for (size_t i = sweep->count; i-- > 0;) {
        scanner_return_slot(sweep->scanner, sweep->tickets[i]);
    }
    heap_free(sweep);
}

struct sweep *sweep_create(struct scanner *scanner, const struct sweep_plan *plan, size_t *next)
{
    size_t gates = plan->gate_count;
    size_t taken = min_u64(plan->count - *next, SCAN_MANY_ENTRIES - gates);
    size_t size = sizeof(*plan->tensors);
    struct sweep *sweep = heap_allocate(sizeof(*sweep) + (gates + taken) * size);
    sweep->scanner = scanner;
    sweep->gate_count = gates;
    memcpy(sweep->tensors, plan->tensors, gates * size);
    memcpy(sweep->tensors + gates, plan->tensors + *next, taken * size);
    *next += taken;
    bool has_room = scanner != NULL && scanner_can_spare_slots(scanner, gates + taken);
    for (; sweep->count < gates + taken; sweep->count++) {
        if (!has_room || !scanner_take_slot(scanner, &sweep->tickets[sweep->count])) {
            coverage_add(MISSED_SCANS, 1);
            destroy(sweep);
            return NULL;
        }
    }
    return sweep;
}

bool sweep_identify(struct sweep *sweep, const struct swept_tensor *tensor)
{
    for (size_t i = 0; i < sweep->count; i++) {
        if (swept_tensor_is(&sweep->tensors[i], tensor->range, tensor->dtype)) {
            sweep->tensors[i] = *tensor;
            return true;
        }
    }
    return false;
}

struct scan_ticket sweep_ticket(const struct sweep *sweep)
{
    return sweep->tickets[0];
}

static uint64_t size_of(const struct swept_tensor *tensor)
{
    return tensor->range.end - tensor->range.start;
}

bool sweep_launch(const struct sweep *sweep, void *stream_handle)
{
    struct view views[SCAN_MANY_ENTRIES];
    struct scan_request requests[SCAN_MANY_ENTRIES];
    for (size_t i = 0; i < sweep->count; i++) {
        const struct swept_tensor *tensor = &sweep->tensors[i];
        views[i] = view_of_bytes(tensor->range.start, size_of(tensor));
        requests[i] = (struct scan_request){&views[i], tensor->dtype, sweep->tickets[i]};
    }
    bool is_launched = scanner_launch_gated(sweep->scanner, stream_handle, requests, sweep->count,
                                            sweep->gate_count);
    coverage_add(OWN_LAUNCHES, is_launched);
    return is_launched;
}

/* How many of its tensors the device reads, as far as the gates' results tell by now. */
static size_t count_due(const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->gate_count; i++) {
        struct scan_result result;
        if (scanner_read(sweep->scanner, sweep->tickets[i], &result) &&
            result.first_bad != SCAN_NO_INDEX) {
            return sweep->count;
        }
    }
    return sweep->gate_count > 0 ? sweep->gate_count : sweep->count;
}

static bool first_have_landed(const struct sweep *sweep, size_t count)
{
    struct scan_result result;
    while (count > 0 && scanner_read(sweep->scanner, sweep->tickets[count - 1], &result)) {
        count--;
    }
    return count == 0;
}

bool sweep_has_landed(const struct sweep *sweep)
{
    return first_have_landed(sweep, sweep->gate_count) &&
           first_have_landed(sweep, count_due(sweep));
}

void sweep_finish(struct sweep *sweep)
{
    size_t due = count_due(sweep);
    for (size_t i = 0; i < due; i++) {
        struct bad_elements found = {.shape = sweep->tensors[i].shape};
        if (!scanner_read(sweep->scanner, sweep->tickets[i], &found.result)) {
            coverage_add(MISSED_SCANS, 1);
            continue;
        }
        if (found.result.nan_count + found.result.inf_count > found.result.negative_inf_count) {
            found.map = *scanner_map(sweep->scanner, sweep->tickets[i]);
        }
        coverage_add(SEEN_SCANS, 1);
        coverage_add(SCANNED_BYTES, (int64_t)size_of(&sweep->tensors[i]));
        sweep_note_result(&sweep->tensors[i], &found, sweep->gate_count > 0);
    }
    destroy(sweep);
}
