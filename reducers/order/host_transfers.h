/* Which pinned memory a stream may still be using. Without GUARD_HOST_ACCESS it is only counted. */
#ifndef GUARD_HOST_TRANSFERS_H
#define GUARD_HOST_TRANSFERS_H

#include "common/model/op.h"

void host_transfers_begin(void);

/* It follows the op's order check. */
void host_transfers_watch(const struct op *op);

/* The host is about to wait for the stream, from this line. */
void host_transfers_note_wait(struct stream *stream, const struct site *site);
void host_transfers_release_awaited(void);
void host_transfers_forget(struct range range);

/* A newborn host tensor may have a recycled pinned block. */
void host_transfers_note_birth(uint64_t address);

#endif
