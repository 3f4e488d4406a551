/*
 * Races by brute force, from NVIDIA's "Stream synchronization behavior", "API synchronization
 * behavior" and the reference of each call. It keeps no clocks and shares no code with the guard.
 * Each step has two nodes: its work on the device, and its return on the host. Every pair of nodes
 * is asked whether a rule joins them, and a race is a conflict with no path.
 */
#include "tests/property/program.h"

enum {
    NODES = 2 * MAX_STEPS
};

__extension__ typedef unsigned __int128 node_set;

static int work_node(int step)
{
    return 2 * step;
}

static int return_node(int step)
{
    return 2 * step + 1;
}

static bool is_host_free(const struct step *step)
{
    return step->kind == FREE && step->is_sync_form;
}

static bool is_enqueued(const struct step *step)
{
    return step->kind <= WAIT && !is_host_free(step);
}

static bool is_blocking(struct stream stream)
{
    return stream.role != NON_BLOCKING_1 && stream.role != NON_BLOCKING_2;
}

static bool are_in_one_stream(const struct step *steps, int earlier, int later)
{
    for (int i = earlier; i < later; i++) {
        if (steps[i].kind == REPLACE_STREAM &&
            is_same_stream(steps[i].stream, steps[later].stream)) {
            return false;
        }
    }
    return is_same_stream(steps[earlier].stream, steps[later].stream);
}

static bool legacy_waits_for(struct stream waiter, struct stream other)
{
    return waiter.role == LEGACY && is_blocking(other) && waiter.device == other.device;
}

/* An event stands for its most recent record at the time of the call. */
static bool is_its_record(const struct step *steps, int earlier, int later)
{
    for (int i = later - 1; i >= earlier; i--) {
        bool changes_it = steps[i].kind == RECORD || steps[i].kind == REPLACE_EVENT;
        if (changes_it && steps[i].event == steps[later].event) {
            return i == earlier && steps[i].kind == RECORD;
        }
    }
    return false;
}

static bool work_waits_for(const struct step *steps, int earlier, int later)
{
    return are_in_one_stream(steps, earlier, later) ||
           legacy_waits_for(steps[later].stream, steps[earlier].stream) ||
           legacy_waits_for(steps[earlier].stream, steps[later].stream) ||
           (steps[later].kind == WAIT && is_its_record(steps, earlier, later));
}

static bool stream_sync_covers(const struct step *steps, int earlier, int later)
{
    return are_in_one_stream(steps, earlier, later) ||
           legacy_waits_for(steps[later].stream, steps[earlier].stream);
}

static bool call_waits_for(const struct step *steps, int earlier, int later, bool do_queries_order)
{
    const struct step *call = &steps[later];
    bool has_answer = do_queries_order && call->succeeded;
    switch (call->kind) {
    case SYNC_EVENT:
    case QUERY_EVENT:
        return (call->kind == SYNC_EVENT || has_answer) && is_its_record(steps, earlier, later);
    case SYNC_STREAM:
    case QUERY_STREAM:
        return (call->kind == SYNC_STREAM || has_answer) &&
               stream_sync_covers(steps, earlier, later);
    case SYNC_DEVICE:
        return steps[earlier].stream.device == call->stream.device;
    case COPY:
        /* From pageable memory, "a stream sync is performed before the copy is initiated". */
        return call->is_sync_form && call->source.buffer == PAGEABLE &&
               stream_sync_covers(steps, earlier, later);
    default:
        return false;
    }
}

static bool returns_when_done(const struct step *step)
{
    enum buffer source = step->source.buffer;
    enum buffer target = step->target.buffer;
    if (step->kind == MEMSET) {
        return step->is_sync_form && target == PINNED;
    }
    if (step->kind != COPY) {
        return false;
    }
    if (step->is_sync_form) {
        return is_on_host(target) || source == PINNED;
    }
    /* Into pageable memory it "might be synchronous", so relying on that is no known error. */
    return (is_on_host(source) && is_on_host(target)) || target == PAGEABLE;
}

static void join(node_set *behind, int from, int to)
{
    behind[to] |= behind[from] | (node_set)1 << from;
}

/* Every edge leads to a later node, so one pass finds all paths. */
static void find_paths(const struct program *program, bool do_queries_order, node_set *behind)
{
    const struct step *steps = program->steps;
    for (int later = 0; later < program->count; later++) {
        if (later > 0) {
            join(behind, return_node(later - 1), work_node(later));
            join(behind, return_node(later - 1), return_node(later));
        }
        for (int earlier = 0; earlier < later; earlier++) {
            if (!is_enqueued(&steps[earlier])) {
                continue;
            }
            if (is_enqueued(&steps[later]) && work_waits_for(steps, earlier, later)) {
                join(behind, work_node(earlier), work_node(later));
            }
            if (call_waits_for(steps, earlier, later, do_queries_order)) {
                join(behind, work_node(earlier), return_node(later));
            }
        }
        if (returns_when_done(&steps[later]) || is_host_free(&steps[later])) {
            join(behind, work_node(later), return_node(later));
        }
    }
}

static uint32_t words_of(struct region region)
{
    uint32_t words = 0;
    for (int row = 0; row < region.rows; row++) {
        words |= ((1U << region.width) - 1) << (region.first + row * ROW_WORDS);
    }
    return words;
}

/* The host is done with pageable memory when the call returns. */
static bool share_a_word(struct region a, struct region b, bool is_one_allocation)
{
    bool is_same = a.buffer == b.buffer && (a.buffer != POOLED || is_one_allocation);
    return is_same && a.buffer != PAGEABLE && (words_of(a) & words_of(b)) != 0;
}

static bool conflict(const struct step *steps, int earlier, int later)
{
    bool is_one_allocation = true;
    for (int i = earlier + 1; i <= later; i++) {
        is_one_allocation = is_one_allocation && steps[i].kind != ALLOCATE;
    }
    return share_a_word(steps[earlier].target, steps[later].target, is_one_allocation) ||
           share_a_word(steps[earlier].target, steps[later].source, is_one_allocation) ||
           share_a_word(steps[earlier].source, steps[later].target, is_one_allocation);
}

void find_races(const struct program *program, bool do_queries_order, uint64_t races[MAX_STEPS])
{
    node_set behind[NODES] = {0};
    find_paths(program, do_queries_order, behind);
    for (int later = 0; later < program->count; later++) {
        races[later] = 0;
        for (int earlier = 0; earlier < later; earlier++) {
            bool has_path = behind[work_node(later)] >> work_node(earlier) & 1;
            if (!has_path && conflict(program->steps, earlier, later)) {
                races[later] |= (uint64_t)1 << earlier;
            }
        }
    }
}
