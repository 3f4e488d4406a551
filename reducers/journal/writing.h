/* Which events can wait, and how they go into the journal. None of this needs the engine's lock. */
#ifndef GUARD_JOURNAL_WRITING_H
#define GUARD_JOURNAL_WRITING_H

#include "common/model/event.h"

enum journal_outcome {
    JOURNAL_REFUSED, /* the event must be judged now */
    JOURNAL_WRITTEN,
    JOURNAL_FULL, /* it is written, and the journal must be judged now */
};

/* Before its call, once it is known which scans the op may have. Its look is left aside. */
bool journal_can_take_work(struct work *work);

/* After the call of such an op has succeeded. */
enum journal_outcome journal_write_work(const struct work *work);

/* Takes the life of an allocator's block, and records and waits of streams. */
enum journal_outcome journal_write_event(const struct event *event);

#endif
