/* The report as metrics, for the textfile collector of Prometheus's node exporter. */
#ifndef GUARD_PROMETHEUS_H
#define GUARD_PROMETHEUS_H

#include "command/merge/merge.h"

/* `run` may be NULL. False after saying what is wrong. */
bool prometheus_write(const struct merged *merged, const char *folder, const char *run,
                      const char *path);

#endif
