/* Tells a rank that was killed from those that the launcher ended afterwards. */
#ifndef GUARD_RANKS_DEATHS_H
#define GUARD_RANKS_DEATHS_H

#include "command/causes/absences.h"
#include "report/records/pulse.h"

enum {
    /* Longer than a host waits for its GPU in most healthy steps. */
    SURE_WAIT_MILLISECONDS = 2000,
    /* A process whose last pulse is older than another's by this much was gone before that one. */
    OUTLIVING_MILLISECONDS = LONGEST_PULSE_GAP_MILLISECONDS + 2000
};

/* The absence, in which the victims were waited for, may be NULL. */
void tell_of_deaths(struct folder *folder, const process_array *victims, enum severity severity,
                    const struct absence *absence);

/* For a job in which no absence points to a rank. */
void check_deaths(struct folder *folder, const struct job *job);

#endif
