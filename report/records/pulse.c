#include "report/records/pulse.h"

#include <poll.h>

#include "common/model/progress.h"
#include "common/results/vitals.h"
#include "common/signals/stop_signals.h"
#include "common/system/host_memory.h"
#include "common/system/system.h"
#include "reducers/collectives/communicators.h"
#include "report/log/budget.h"
#include "report/log/record.h"
#include "report/records/describe.h"
#include "report/records/log_collectives.h"
#include "report/records/log_weights.h"

/* Times are in milliseconds. */
enum {
    PAUSE = 500,
    MEMORY_GAP = 1000,
    LONGEST_LOOK_GAP = 250,
    LONGEST_WAIT = 250
};

enum wait {
    WAIT_NONE,
    WAIT_ASKED,
    WAIT_SERVED
};

static _Atomic int64_t last_written;
static _Atomic uint64_t written_version;
static _Atomic uint64_t written_headroom;
static _Atomic int written_signal;
static _Atomic enum wait awaiting;

static uint64_t version_now(void)
{
    return hash_mix(hash_mix(0, vitals.index), communicators_version());
}

/* A long gap between two looks means that the process was suspended, which is not waiting. */
static int64_t quiet_until(int64_t now)
{
    static _Atomic int64_t last_look;
    static _Atomic uint64_t last_op_index;
    static _Atomic int64_t quiet;
    int64_t before = atomic_exchange(&last_look, now);
    uint64_t index = vitals.index;
    if (atomic_exchange(&last_op_index, index) != index || before == 0) {
        quiet = 0;
    } else if (now > before) {
        quiet += (int64_t)min_u64(now - before, LONGEST_LOOK_GAP);
    }
    return quiet;
}

/* The first call comes before the process has a second thread that asks. */
static struct host_memory read_memory(void)
{
    static struct memory_gauge gauge;
    if (gauge.root == NULL) {
        memory_gauge_find(&gauge, "");
    }
    return memory_gauge_read(&gauge);
}

static uint64_t headroom_of(struct host_memory memory)
{
    return memory.limit - min_u64(memory.used, memory.limit);
}

/* The kernel may soon kill the process, whose log should then show why. */
static bool is_memory_running_out(int64_t now)
{
    static int64_t next;
    if (now < next) {
        return false;
    }
    next = now + MEMORY_GAP;
    return headroom_of(read_memory()) < written_headroom / 2;
}

enum pulse_reason pulse_reason_now(void)
{
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    bool is_paused = quiet_until(now) >= PAUSE;
    if (awaiting == WAIT_ASKED || stop_signal_last().number != written_signal) {
        return PULSE_PARTING;
    }
    bool has_just_paused = is_paused && version_now() != written_version;
    if (now - last_written >= LONGEST_PULSE_GAP_MILLISECONDS ||
        (budget_has_spare_open() && (has_just_paused || is_memory_running_out(now)))) {
        return is_paused ? PULSE_PAUSE : PULSE_ROUTINE;
    }
    return PULSE_NOT_DUE;
}

static void add_memory(struct text *line)
{
    struct host_memory memory = read_memory();
    written_headroom = headroom_of(memory);
    record_add_number(line, "resident", (int64_t)memory.resident);
    record_add_number(line, "host_used", (int64_t)memory.used);
    record_add_number(line, "host_limit", (int64_t)memory.limit);
    record_add_string(line, "limit_of", memory.is_cgroup_limit ? "cgroup" : "machine");
    record_add_number(line, "oom_kills", (int64_t)memory.oom_kills);
    record_add_number(line, "device_used", (int64_t)vitals.device_bytes);
}

static void add_signal(struct text *line)
{
    struct stop_signal signal = stop_signal_last();
    written_signal = signal.number;
    record_add_number(line, "signal", signal.number);
    if (signal.number != 0) {
        record_add_number(line, "signal_ms", signal.time_ms);
    }
}

static void log_pulse(int64_t now, bool is_behind, enum log_class class)
{
    const char *op = vitals.op;
    const char *source_line = op != NULL ? line_of_site(vitals.site) : NULL;
    struct text line = record_begin("pulse");
    record_add_number(&line, "time_ms", milliseconds_on(CLOCK_REALTIME));
    record_add_number(&line, "quiet_ms", quiet_until(now));
    record_add_number(&line, "step", step_number(vitals.step));
    record_add_string(&line, "op", op);
    record_add_string(&line, "line", source_line);
    add_memory(&line);
    add_signal(&line);
    if (is_behind) {
        text_add(&line, ",\"behind\":true");
    }
    if (vitals.fails_after_bad_value) {
        text_add(&line, ",\"after_bad_value\":true");
    }
    record_end_as(&line, class);
}

/* The rounds go first: a pulse that tells of a wait vouches for all before it. */
void pulse_write(enum pulse_reason reason)
{
    static const enum round_detail DETAILS[] = {
        [PULSE_ROUTINE] = DETAIL_NEWEST,  [PULSE_PAUSE] = DETAIL_BACKLOG,
        [PULSE_PARTING] = DETAIL_PARTING, [PULSE_ERROR] = DETAIL_ALL,
        [PULSE_EXIT] = DETAIL_FINAL,
    };
    int64_t now = milliseconds_on(CLOCK_MONOTONIC);
    bool is_ending = reason == PULSE_PARTING || reason == PULSE_EXIT;
    if (is_ending) {
        enum wait asked = WAIT_ASKED;
        atomic_compare_exchange_strong(&awaiting, &asked, WAIT_SERVED);
    } else if (log_shed_old_records()) {
        log_rounds_again();
    }
    written_version = version_now();
    log_weights(is_ending);
    bool is_complete = log_rounds(DETAILS[reason]);
    log_pulse(now, !is_complete, reason == PULSE_EXIT ? LOG_ESSENTIAL : LOG_PASSING);
    last_written = now;
}

void pulse_await(void)
{
    awaiting = WAIT_ASKED;
    for (int waited = 0; awaiting != WAIT_NONE && waited < LONGEST_WAIT; waited++) {
        poll(NULL, 0, 1);
    }
}

void pulse_end_wait(void)
{
    enum wait served = WAIT_SERVED;
    atomic_compare_exchange_strong(&awaiting, &served, WAIT_NONE);
}
