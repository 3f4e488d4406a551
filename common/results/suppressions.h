/* Rules that leave findings out, one "field:pattern" a line. */
#ifndef GUARD_SUPPRESSIONS_H
#define GUARD_SUPPRESSIONS_H

#include "common/results/finding.h"

struct suppression {
    struct suppression *next;
    const char *rule;
    const char *pattern;
    bool (*matches)(const char *pattern, const struct finding *finding);
    uint64_t hits;
};

/* Returns the good rules, and names each bad line by its number. */
struct suppression *suppressions_read(const char *path);

/* The first rule that matches, or NULL. A frame with no text yet matches nothing. */
struct suppression *suppression_for(struct suppression *rules, const struct finding *finding);

/* Whether a rule needs the path of a module that has none yet. */
bool suppressions_await_path(const struct suppression *rules, const struct finding *finding);

bool is_in_ignored_region(const struct finding *finding);

#endif
