/* Names what the reducers hand over. Calls must not overlap, or hold the engine's lock. */
#ifndef GUARD_DESCRIBE_H
#define GUARD_DESCRIBE_H

#include "report/text/described.h"

/* The site with text for each frame, and its innermost frame that is no plumbing, or NULL. */
const struct site *named_site(const struct site *site);
const char *line_of_site(const struct site *site);

struct described_op describe_label(const struct op_label *label);

/* The result borrows the summary's tensors. */
struct described_op describe_op(struct op_summary *summary);

/* Gives each frame of the finding's stacks its text. */
void name_stacks(struct finding *finding);

/* The caller frees the result. */
struct described_finding describe_finding(const struct finding *finding);

#endif
