/* The records that describe ops: findings, and the lines of a trace. */
#ifndef GUARD_LOG_FINDINGS_H
#define GUARD_LOG_FINDINGS_H

#include "common/base/text.h"
#include "report/log/log_file.h"
#include "report/text/described.h"

/* Returns a copy of its fields but the frames, or NULL if the log's limit kept it out. */
char *log_finding(const struct described_finding *described, uint64_t id, int rank,
                  enum log_class class);

/* It joins a batch, which the caller flushes. */
void log_op(const struct described_op *op);

void record_add_scope(struct text *line, const struct scope *scope);

#endif
