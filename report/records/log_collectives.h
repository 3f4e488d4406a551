/* Logs communicators and their rounds, as far as the budget goes. For one writer at a time. */
#ifndef GUARD_LOG_COLLECTIVES_H
#define GUARD_LOG_COLLECTIVES_H

#include "common/base/support.h"

/* From DETAIL_PARTING on, no communicator has to wait for the budget. */
enum round_detail {
    DETAIL_ENDED,   /* only the communicators that are over, so that they can be freed */
    DETAIL_NEWEST,  /* a few rounds of each communicator; the others wait */
    DETAIL_BACKLOG, /* as many as have been saved up for */
    DETAIL_PARTING, /* the same with all savings, since the process may be about to end */
    DETAIL_FINAL,   /* the same, in records that last */
    DETAIL_ALL,     /* all that are still remembered, whatever they cost */
};

/* False if the log is left without the news of some communicator. */
bool log_rounds(enum round_detail detail);

/* After old records were shed, which may have been the last word on a quiet communicator. */
void log_rounds_again(void);

#endif
