/* The table of harms: what a bad value's arrival comes to, and which excuses are heard. */
#ifndef GUARD_RULES_H
#define GUARD_RULES_H

#include "common/model/event.h"
#include "reducers/provenance/harm.h"

/* How long a verdict waits at most for what the job does next, in milliseconds. */
enum patience {
    AT_ONCE = 0,
    BRIEFLY = 2000,
    PATIENTLY = 30000,
};

/* Rules lie in one array, the graver first. */
struct rule {
    enum sink sink;
    unsigned conditions;
    enum severity severity; /* a note's counts only if the job then fails */
    enum sink told_as;
    enum patience patience;
    unsigned excuses;
};

/* NULL if nothing can come of it. */
const struct rule *rule_for(const struct origin *origin, const struct harm *harm,
                            enum job_kind job_kind);

/* Those that are still heard when the job has failed. */
unsigned excuses_at_failure(const struct harm *harm);

#endif
