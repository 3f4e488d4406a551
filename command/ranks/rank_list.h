/* Lists of ranks, as JSON arrays. */
#ifndef GUARD_RANKS_RANK_LIST_H
#define GUARD_RANKS_RANK_LIST_H

#include "command/ranks/model.h"
#include "common/base/text.h"

/* Adds to the list in that field, making it if need be. */
void rank_list_add(json_t *object, const char *field, int rank);

/* Sorts it and takes out repeats. It may be NULL. */
void rank_list_tidy(json_t *ranks);

/* The ranks of their processes, tidy. */
json_t *rank_list_of(const member_array *members);

/* "rank 3", or "ranks 0-2, 5 and 80 more". The list must be tidy. */
void text_add_ranks(struct text *text, const json_t *ranks);

#endif
