/* Which checks each kind of event goes through, and in what order. All run with the engine's lock.
 */
#ifndef GUARD_HANDLERS_H
#define GUARD_HANDLERS_H

#include "common/model/event.h"

void handle_lifetime(struct event *event);
void handle_mark(struct event *event);
void handle_sync(struct event *event);
void handle_host_wait(struct event *event);
void handle_host_access(struct event *event);
void handle_allocation(struct event *event);
void handle_release(struct event *event);
void handle_memory_use(struct event *event);
void handle_replay(struct event *event);
void handle_collectives(struct event *event);
void handle_communicator(struct event *event);
void handle_training(struct event *event);
void handle_device_fault(struct event *event);

/* A context that takes the place of a failed one can have a fault of its own. */
void device_fault_is_over(void);

struct context *known_context(void *handle, uint64_t key);
struct stream *known_stream(uint64_t key);

/* For the scans that follow no op. */
struct stream *own_stream_in(struct context *context, void *handle);

/* Settles which scans an op may have. Unlike all else here, it needs no lock. */
void work_sample(const struct work *work);

/* Before its call, and once that has succeeded. */
void work_prepare(struct work *work);
void work_commit(const struct work *work, struct awaited *awaited);

/* Parts of the latter, for ops that no one call issues. */
const struct race *work_check_order(const struct op *op);
void work_note_uses(const struct op *op); /* all of the above but the check itself */
void work_count(const struct op *op, enum counter counter);

#endif
