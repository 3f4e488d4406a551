/* Puts a finding's evidence into words: its message, buffer, streams, details and advice. */
#ifndef GUARD_WORDING_H
#define GUARD_WORDING_H

#include "common/results/finding.h"

void word_finding(struct finding *finding);

#endif
