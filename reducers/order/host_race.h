/* Makes a finding of the host's access to pinned memory that a stream may still be using. */
#ifndef GUARD_HOST_RACE_H
#define GUARD_HOST_RACE_H

#include "common/model/event.h"
#include "common/signals/pages.h"

void host_race_report(const struct host_access *host);

#endif
