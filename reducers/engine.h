/*
 * The one door into the checks. The engine holds the lock that covers all their state, and never
 * holds it across a call into CUDA, a library or the loader. Findings wait in the ledger.
 */
#ifndef GUARD_ENGINE_H
#define GUARD_ENGINE_H

#include "common/model/event.h"

/* Reads the options. */
void engine_begin(void);

/*
 * Judges the event and writes any answer into it. The scans that it calls for are then launched.
 * In watch mode, one that needs neither goes into the journal.
 */
void engine_handle(struct event *event);

/*
 * For the guard's thread: judges the journal, and delivers the scans that have landed. Returns the
 * microseconds after which to come back.
 */
uint32_t engine_poll(void);

/* The same for a job that asks what has been found. */
void engine_take_results(void);

/* For a step that the job has waited for: gives the verdicts that still wait. */
void engine_settle_step(bool has_failed);

/* By the scans that have landed, from the op with that index on. */
enum gradient_state engine_gradients_since(uint64_t index);

/* As the process ends: gives the verdicts that still wait. At exit, judges all else as well. */
void engine_conclude(bool has_failed);
void engine_finish(bool has_failed);

/* Before each call of the job's, which may overwrite or free what another thread is scanning. */
void engine_await_catch_up(void);

/* Questions, which change nothing. Contexts and streams are NULL if they are not known. */
struct memory_facts engine_memory_at(struct range range);
bool engine_allocation_at(uint64_t address, enum memory_kind *kind);
struct context *engine_context(void *handle, uint64_t key);
struct stream *engine_stream(uint64_t key);
struct communicator_news engine_communicator(void *handle); /* with no handle if not known */

/* The primary context of each stream in turn, or NULL if that is gone. False past the last. */
bool engine_context_in_lane(uint32_t lane, const struct context **context);

/* What has become of a weight since the op with that index. `gradient` is its address, or 0. */
enum weight_state engine_weight_state(struct range weight, uint64_t gradient, uint64_t since);

/* The rest take no lock. They spare a wrapper the work on what the engine would not use. */
bool engine_wants_free_sites(void);
bool engine_wants_site_of_wait(const struct stream *stream);
bool engine_wants_optimizer_state(void);
bool engine_has_open_capture(void);
bool engine_is_watching(void);

/* The index of the process's first replay, or 0. */
uint64_t engine_first_replay(void);

/* In the child of a fork, whether the lock was inherited held. */
bool engine_is_locked(void);

#endif
