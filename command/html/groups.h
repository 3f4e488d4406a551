/* The findings that the report tells of, each with its repeats on other ranks. */
#ifndef GUARD_HTML_GROUPS_H
#define GUARD_HTML_GROUPS_H

#include <stdio.h>

#include "command/merge/merge.h"

/* An array of arrays of findings, in the order of the merge but for those that are cut off. */
json_t *groups_of(const json_t *findings);

/* The finding that stands for a group. */
const json_t *group_leader(const json_t *groups, size_t index);

/* "rank 3 on node7 · step 12 · forward · seen 4 times" */
void put_whereabouts(FILE *out, const json_t *group);

uint32_t rank_of(const json_t *record);

/* An error that its own rank answers for, other than a race. */
bool is_origin(const json_t *finding);
bool is_race(const json_t *finding);

#endif
