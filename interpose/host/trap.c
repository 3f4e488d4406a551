#include "interpose/host/trap.h"

#include <errno.h>

#include "common/signals/pages.h"
#include "interpose/core/stage.h"
#include "interpose/host/signals.h"
#include "interpose/host/witness.h"

enum {
    TRAP_FLAG = 1 << 8,
    ERROR_IS_WRITE = 1 << 1,
    ERROR_IS_FETCH = 1 << 4,
    /* A string move has two operands, and each may cross a page. A gather goes on in parts. */
    MAX_OPEN_PAGES = 4
};

static HANDLER_LOCAL struct {
    uint64_t open[MAX_OPEN_PAGES];
    unsigned open_count;
    unsigned traps_due; /* more than one if a signal handler interrupts a step with its own */
    uint64_t retried_address;
    uint64_t retried_version;
} thread;

static void close_pages(void)
{
    while (thread.open_count > 0) {
        pages_close_after_step(thread.open[--thread.open_count]);
    }
}

static void begin_step(uint64_t address, greg_t *registers)
{
    if (thread.open_count == MAX_OPEN_PAGES) {
        close_pages();
    }
    thread.open[thread.open_count++] = address;
    pages_open_for_step(address);
    thread.traps_due += !(registers[REG_EFL] & TRAP_FLAG);
    registers[REG_EFL] |= TRAP_FLAG;
}

static bool end_step(greg_t *registers)
{
    if (thread.traps_due == 0 || !(registers[REG_EFL] & TRAP_FLAG)) {
        return false;
    }
    thread.traps_due--;
    registers[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    close_pages();
    return true;
}

/*
 * Another thread may have ended the watch since the fault. It is the job's own only if it comes
 * again with no protection changed in between.
 */
static bool deserves_retry(const struct fault *fault)
{
    bool is_repeat =
        thread.retried_address == fault->address && thread.retried_version == fault->version;
    thread.retried_address = is_repeat ? 0 : fault->address;
    thread.retried_version = fault->version;
    return !is_repeat;
}

/* False when the fault is not the guard's doing. */
static bool handle_fault(uint64_t address, greg_t *registers)
{
    if (signals_are_inherited()) {
        return pages_open_in_child(address);
    }
    if (!guard_is_running()) {
        pages_stop(); /* waits are no longer seen */
    }
    struct fault fault =
        pages_explain(address, registers[REG_ERR] & ERROR_IS_WRITE ? WRITES : READS);
    if (fault.cause == FAULT_UNEXPLAINED) {
        return deserves_retry(&fault);
    }
    if (fault.cause == FAULT_NEIGHBOUR || witness_examine(&fault, registers) == ACCESS_EXCUSED) {
        begin_step(address, registers);
    }
    return true;
}

static bool handle(int number, const siginfo_t *information, greg_t *registers)
{
    if (number == SIGTRAP) {
        return information->si_code == TRAP_TRACE && end_step(registers);
    }
    if (information->si_code == SEGV_ACCERR && !(registers[REG_ERR] & ERROR_IS_FETCH) &&
        handle_fault((uintptr_t)information->si_addr, registers)) {
        return true;
    }
    end_step(registers); /* the job's handler may never return */
    return false;
}

void trap_handle(int number, siginfo_t *information, void *context)
{
    int job_errno = errno;
    bool is_handled = handle(number, information, ((ucontext_t *)context)->uc_mcontext.gregs);
    errno = job_errno;
    if (!is_handled) {
        signals_pass_on(number, information, context);
    }
}
