/* Picks out the findings that are new, as a folder is merged again and again. */
#ifndef GUARD_NEWS_H
#define GUARD_NEWS_H

#include "command/merge/merge.h"
#include "common/containers/table.h"

/* A zeroed one has told nothing. */
struct news {
    struct table told;
    struct table held; /* first seen in the last merge */
};

/*
 * Those of the merge's findings that are to be printed now. Among several processes one is held for
 * the next merge, unless this is the last: it may yet turn out to be another rank's echo.
 */
json_t *news_take(struct news *news, const struct merged *merged, bool is_last);

void news_free(struct news *news);

#endif
