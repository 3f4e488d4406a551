/* Makes events again of the journal's entries. It needs the engine's lock. */
#ifndef GUARD_JOURNAL_READING_H
#define GUARD_JOURNAL_READING_H

#include "common/model/event.h"
#include "reducers/journal/journal.h"

/* Takes the first entry off the pages. What the event points to lasts until the next call. */
void journal_read(struct journal_pages *pages, struct event *event);

#endif
