#include "report/on_error.h"

#include <stdatomic.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/base/options.h"
#include "common/system/open_files.h"
#include "common/system/system.h"

enum {
    LONGEST_DELAY_SECONDS = 300,
    LOOK_MICROSECONDS = 10000
};

static enum on_error choice;
static atomic_bool has_companion;
static atomic_bool are_steps_checked;
static atomic_bool has_error;
static _Atomic int64_t deadline; /* 0 until an abort is due */

void on_error_begin(void)
{
    choice = option_choice_from_environment(OPTION_ON_ERROR);
}

void on_error_note_companion(void)
{
    has_companion = true;
}

void on_error_leave_to_steps(bool are_checked)
{
    are_steps_checked = are_checked;
}

static void start_clock(void)
{
    int64_t unset = 0;
    int64_t delay = (int64_t)LONGEST_DELAY_SECONDS * MILLISECONDS_PER_SECOND;
    atomic_compare_exchange_strong(&deadline, &unset, milliseconds_on(CLOCK_MONOTONIC) + delay);
}

static bool is_overdue(void)
{
    return milliseconds_on(CLOCK_MONOTONIC) >= deadline;
}

void on_error_note(void)
{
    if (atomic_exchange(&has_error, true)) {
        return;
    }
    if (choice == ON_ERROR_ABORT) {
        start_clock();
        if (!abort_may_land()) {
            message("the abort waits until no checkpoint can be cut short, for %d s at most",
                    LONGEST_DELAY_SECONDS);
        }
    } else if (choice == ON_ERROR_RAISE && !has_companion) {
        message("GUARD_ON_ERROR=raise needs PyTorch, so this program goes on; "
                "GUARD_ON_ERROR=abort would stop it");
    }
}

bool abort_is_due(void)
{
    return deadline != 0;
}

bool abort_may_land(void)
{
    return abort_is_due() && (is_overdue() || (!are_steps_checked && !job_is_writing_file()));
}

void abort_await_files(void)
{
    start_clock();
    while (!is_overdue() && job_is_writing_file()) {
        usleep(LOOK_MICROSECONDS);
    }
}
