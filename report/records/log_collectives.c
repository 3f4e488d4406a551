#include "report/records/log_collectives.h"

#include "common/results/coverage.h"
#include "reducers/collectives/bad_sends.h"
#include "reducers/collectives/collective_calls.h"
#include "report/log/budget.h"
#include "report/records/communicator_news.h"
#include "report/records/log_bad_sends.h"

enum {
    /* In bytes: about what a round takes, and a communicator's other records. */
    ROW_SIZE = 50,
    REST_SIZE = 600,
    /* What an update may write of communicators when the budget has run out. */
    ASSURED_SIZE = 3000,
    /* Of those that end before an update has told of them. The rest are kept if there is room. */
    LASTING_BRIEF_COMMUNICATORS = 64
};

/* One walk over the communicators. */
struct update {
    enum round_detail detail;
    uint64_t start;    /* the log's cost in bytes when it began */
    size_t lanes_left; /* that share what is left of the budget */
    bool is_complete;
};

/* Of each lane. A job that goes on keeps enough of the budget for its steps. */
static size_t round_limit(const struct communicator *communicator, const struct update *update)
{
    if (update->detail == DETAIL_ALL || communicator->has_failed) {
        return ROUND_WINDOW;
    }
    bool is_last = communicator->has_ended || update->detail >= DETAIL_PARTING;
    if (update->detail == DETAIL_NEWEST && !is_last) {
        return FEWEST_ROUNDS;
    }
    int64_t spare = is_last ? budget_left_at_end() : (budget_left() - LOG_SLOT_SIZE) / 2;
    int64_t rows = (spare / (int64_t)max_u64(update->lanes_left, 1) - REST_SIZE) / ROW_SIZE;
    return rows > FEWEST_ROUNDS ? min_u64(rows, ROUND_WINDOW) : FEWEST_ROUNDS;
}

/* Destroying a communicator waits for its work, whose scans are read a moment later. */
static bool can_be_freed(const struct communicator *communicator)
{
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        if (communicator->lanes[kind].settled < communicator->lanes[kind].opened) {
            return false;
        }
    }
    return communicator->has_ended;
}

static size_t used_lane_count(const struct communicator *communicator)
{
    size_t count = 0;
    for (enum lane_kind kind = 0; kind < LANE_COUNT; kind++) {
        count += communicator->lanes[kind].opened > 0;
    }
    return count;
}

static bool may_write_more(const struct update *update)
{
    return update->detail >= DETAIL_PARTING || budget_left() > 0 ||
           log_cost().bytes - update->start < ASSURED_SIZE;
}

/* Of a communicator that goes on. */
static bool is_due(const struct communicator *communicator, const struct update *update)
{
    bool wants_backlog = update->detail >= DETAIL_PARTING ||
                         (update->detail == DETAIL_BACKLOG && budget_left() > LOG_SLOT_SIZE);
    return update->detail != DETAIL_ENDED &&
           (communicator->has_news || (communicator->has_backlog && wants_backlog) ||
            update->detail == DETAIL_FINAL);
}

enum treatment {
    TREAT_SKIP,
    TREAT_POSTPONE,
    TREAT_LOG,
    TREAT_LOG_IN_PASSING,
    TREAT_DROP
};

/* A log that tells of a communicator must tell how it ended, or its rank would seem absent. */
static enum treatment treatment_of(const struct communicator *communicator, bool is_over,
                                   const struct update *update)
{
    static size_t brief_count;
    if (communicator->size == 0) {
        return TREAT_SKIP;
    }
    if (!is_over) {
        if (!is_due(communicator, update)) {
            return TREAT_SKIP;
        }
        return may_write_more(update) ? TREAT_LOG : TREAT_POSTPONE;
    }
    if (communicator->is_announced || ++brief_count <= LASTING_BRIEF_COMMUNICATORS) {
        return TREAT_LOG;
    }
    bool has_room = communicator->has_failed || budget_left() > 2 * (int64_t)LOG_SLOT_SIZE;
    return has_room ? TREAT_LOG_IN_PASSING : TREAT_DROP;
}

/* Those that had to wait go first in the next update. The list has the highest number first. */
static uint32_t first_postponed = UINT32_MAX;

/* With the lock, which it lets go of for writing. False if it did not get that back. */
static bool visit(struct communicator *communicator, struct update *update)
{
    static struct news news;
    bool is_over = can_be_freed(communicator);
    enum treatment treatment = treatment_of(communicator, is_over, update);
    bool logs = treatment == TREAT_LOG || treatment == TREAT_LOG_IN_PASSING;
    if (logs) {
        bool is_busy = update->detail == DETAIL_NEWEST && !communicator->has_ended;
        bool is_one_of_many = treatment == TREAT_LOG_IN_PASSING;
        size_t limit = is_one_of_many ? FEWEST_ROUNDS : round_limit(communicator, update);
        take_news(communicator, limit, is_busy, &news);
    } else if (treatment == TREAT_DROP) {
        coverage_add(MISSED_RECORDS, 1);
    } else if (treatment == TREAT_POSTPONE && communicator->has_news && update->is_complete) {
        update->is_complete = false;
        first_postponed = communicator->number;
    }
    if (is_over || update->detail != DETAIL_ENDED) {
        update->lanes_left -= min_u64(used_lane_count(communicator), update->lanes_left);
    }
    if (is_over) {
        rounds_forget(communicator);
        communicator_free(communicator);
    }
    if (!logs) {
        return true;
    }
    communicators_unlock();
    log_news(&news, is_over || update->detail == DETAIL_FINAL,
             treatment == TREAT_LOG ? LOG_NOTEWORTHY : LOG_PASSING);
    return communicators_try_lock();
}

/* Only this thread takes communicators off the list, so it keeps its place without the lock. */
static bool visit_numbers(uint32_t lowest, uint32_t highest, struct update *update)
{
    for (struct communicator *next = communicators_first(); next != NULL;) {
        struct communicator *communicator = next;
        next = communicator->next;
        bool is_meant = lowest <= communicator->number && communicator->number <= highest;
        if (is_meant && !visit(communicator, update)) {
            return false;
        }
    }
    return true;
}

bool log_rounds(enum round_detail detail)
{
    if (communicators_version() == 0) {
        return true;
    }
    if (!communicators_try_lock()) {
        return false;
    }
    struct update update = {.detail = detail, .start = log_cost().bytes, .is_complete = true};
    for (struct communicator *each = communicators_first(); each != NULL; each = each->next) {
        update.lanes_left += used_lane_count(each);
    }
    uint32_t first = first_postponed;
    if (!visit_numbers(0, first, &update) ||
        (first < UINT32_MAX && !visit_numbers(first + 1, UINT32_MAX, &update))) {
        return false;
    }
    communicators_unlock();
    if (detail != DETAIL_ENDED && may_write_more(&update)) {
        log_bad_sends();
    }
    return update.is_complete;
}

void log_rounds_again(void)
{
    if (!communicators_try_lock()) {
        return;
    }
    for (struct communicator *each = communicators_first(); each != NULL; each = each->next) {
        repeat_news(each);
    }
    bad_sends_repeat_news();
    communicators_unlock();
}
