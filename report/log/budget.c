#include "report/log/budget.h"

#include "common/system/system.h"
#include "report/log/log_file.h"

/* The rates lie a little below those that the docs promise, which leaves room for bursts. */
enum {
    BYTES_PER_SECOND = 1800,
    MILLISECONDS_PER_OPEN = 3500,
    ADVANCE = 16 << 10, /* the first seconds' bytes, which may be spent at once */
    MOST_SAVED = 1 << 20,
    OPENS_KEPT_FOR_END = 2
};

static _Atomic int64_t start;
static int64_t correction; /* debts that were cancelled, less savings that were lost */

static int64_t age(void)
{
    return milliseconds_on(CLOCK_MONOTONIC) - start;
}

void budget_begin(void)
{
    start = milliseconds_on(CLOCK_MONOTONIC);
}

int64_t budget_left(void)
{
    struct log_cost cost = log_cost();
    int64_t earned = (int64_t)max_u64(ADVANCE, age() * BYTES_PER_SECOND / MILLISECONDS_PER_SECOND);
    int64_t left = earned + correction - (int64_t)(cost.bytes + cost.passing);
    if (left > MOST_SAVED) {
        correction -= left - MOST_SAVED;
        return MOST_SAVED;
    }
    return left;
}

int64_t budget_left_at_end(void)
{
    return budget_left() + (int64_t)log_cost().passing;
}

void budget_forgive(void)
{
    int64_t left = budget_left();
    correction += left < ADVANCE ? ADVANCE - left : 0;
}

/* A log that has only been created says nothing yet, so its first update need not wait. */
bool budget_has_spare_open(void)
{
    int64_t opens = (int64_t)log_cost().opens;
    return opens <= 1 || opens + OPENS_KEPT_FOR_END < age() / MILLISECONDS_PER_OPEN;
}
