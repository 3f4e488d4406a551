/* What a process saw and what it missed. */
#ifndef GUARD_COVERAGE_H
#define GUARD_COVERAGE_H

#include "common/base/support.h"

/* Each row is a counter and its field in the log. */
#define COVERAGE_COUNTERS(ROW)                        \
    ROW(SEEN_LAUNCHES, "launches")                    \
    ROW(SEEN_COPIES, "copies")                        \
    ROW(SEEN_GEMMS, "gemms")                          \
    ROW(SEEN_COLLECTIVES, "collectives")              \
    ROW(SEEN_SCANS, "scans")                          \
    ROW(WATCH_ALERTS, "alerts")                       \
    ROW(INFERRED_OPS, "inferred_ops")                 \
    ROW(OWN_LAUNCHES, "own_launches")                 \
    ROW(SCANNED_BYTES, "scanned_bytes")               \
    ROW(MISSED_UNKNOWN_OPS, "unknown_ops")            \
    ROW(MISSED_UNSAMPLED_OPS, "unsampled_ops")        \
    ROW(MISSED_WEIGHTS, "unscanned_weights")          \
    ROW(MISSED_SCANS, "skipped_scans")                \
    ROW(MISSED_PENDING_SCANS, "pending_scans")        \
    ROW(MISSED_CAPTURED_CALLS, "captured_calls")      \
    ROW(MISSED_GRAPH_LAUNCHES, "graph_launches")      \
    ROW(MISSED_PAIRS, "undecided_pairs")              \
    ROW(MISSED_QUERIED_PAIRS, "queried_pairs")        \
    ROW(MISSED_HOST_SIDES, "unwatched_host_sides")    \
    ROW(MISSED_HOST_TRANSFERS, "unwatched_transfers") \
    ROW(MISSED_COMPANION, "absent_companion")         \
    ROW(MISSED_LOSSES, "steps_without_loss")          \
    ROW(MISSED_HISTORY, "dropped_accesses")           \
    ROW(MISSED_STREAMS, "merged_streams")             \
    ROW(MISSED_EVENTS, "inexact_events")              \
    ROW(MISSED_STACKS, "shortened_stacks")            \
    ROW(MISSED_TRACE_OPS, "dropped_trace_ops")        \
    ROW(MISSED_RECORDS, "dropped_records")            \
    ROW(MISSED_FINDINGS, "dropped_findings")          \
    ROW(LOST_ALLOCATOR, "lost_allocator_hook")        \
    ROW(LOST_BIRTHS, "lost_birth_hook")               \
    ROW(LOST_ITERATOR, "lost_iterator_hook")          \
    ROW(LOST_DISPATCHER, "lost_dispatcher_hook")      \
    ROW(LOST_AUTOGRAD, "lost_autograd_hook")

#define COUNTER_ENUMERATOR(counter, field) counter,
enum counter {
    COVERAGE_COUNTERS(COUNTER_ENUMERATOR) COUNTER_COUNT
};

struct coverage {
    uint64_t counts[COUNTER_COUNT];
};

void coverage_add(enum counter counter, int64_t amount);

/* A cheaper way to add 1, for holders of the engine's lock. */
void coverage_count_locked(enum counter counter);

struct coverage coverage_now(void);
const char *coverage_field(enum counter counter);

enum {
    NAMED_UNKNOWN_OPS = 16
};

/* Keeps the first few names, which must live as long as the process. NULL past the last. */
void coverage_name_unknown_op(const char *name);
const char *coverage_unknown_op(size_t index);

#endif
