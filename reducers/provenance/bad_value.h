/* Makes a finding of an origin and the harm that it did. */
#ifndef GUARD_BAD_VALUE_H
#define GUARD_BAD_VALUE_H

#include "reducers/provenance/harm.h"

void bad_value_report(const struct origin *origin, enum severity severity, struct harm harm);

/* A check by hand has met a value whose origin is an error already. */
void bad_value_report_known(const struct origin *origin, struct harm harm);

/* For a stuck loss scaler whose overflow was not seen. */
void bad_value_report_stall(struct harm harm);

/* Origins that led nowhere are counted in a note for each place, which shows the first. */
void bad_value_report_harmless(const struct origin *origin, enum excuse excuse);

#endif
