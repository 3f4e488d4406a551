/* What a guarded process tells the world: findings as they come, and a summary at its end. */
#ifndef GUARD_PROCESS_H
#define GUARD_PROCESS_H

#include "common/base/text.h"
#include "common/model/op.h"

#define ENDING_BY_SIGNAL "signal"

void process_begin(void);

/* On a thread of the job's, for each new communicator: the time to learn the process's rank. */
void process_note_communicator(int rank, int size);

/* These two do I/O, so the engine's lock must not be held. */
void process_write_findings(void);

/* Writes the trace, and now and then what would explain a hang or a kill. */
void process_write_progress(void);

/* Ends the process as GUARD_ON_ERROR=abort does, once no other thread is writing a file. */
void process_abort(void);

/* Calls a function that reads the writer's state, unless the writer is stuck. */
void process_tell(void (*add)(struct text *), struct text *text);

/* Logs the op's footprint, if the user asked for that. */
void process_write_footprint(const struct op *op);

/* An ending that runs no destructors waits briefly for the guard's thread to give the verdicts. */
bool process_awaits_verdicts(void);
void process_note_verdicts(void);
bool process_has_failed(void);

void process_end(void);

/* These three are safe in a signal handler, and in a child of fork or vfork. */
void process_note_quick_exit(int status);
void process_note_exec(void);
void process_note_failed_exec(void);

/* Python ends by SIGINT after a KeyboardInterrupt, so no destructor will run. */
void process_note_interrupt(void);

#endif
