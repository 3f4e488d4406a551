/* The origins whose verdicts wait for what the job does next, each with its gravest harm. */
#ifndef GUARD_SUSPECTS_H
#define GUARD_SUSPECTS_H

#include "reducers/provenance/rules.h"

struct suspect {
    struct origin *origin;
    const struct rule *rule;
    struct harm harm;
    uint64_t last_index; /* of the last op that met it */
    int64_t deadline;    /* in milliseconds on the monotonic clock */
};

void suspects_add(struct origin *origin, const struct rule *rule, const struct harm *harm);

/* An op has read the origin's bad elements, and written only finite ones. */
void suspects_note_replacement(struct origin *origin, enum replacement replacement);
void suspects_note_scaler_step(void);

/* Of every judged op. */
void suspects_follow(const struct pending_op *pending);

/* In the order of their origins' births. NULL past the last. */
struct suspect *suspect_at(size_t position);
void suspect_remove(struct suspect *suspect);

#endif
