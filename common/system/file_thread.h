/*
 * A thread with a table of descriptors of its own. A job may close any number at any moment and get
 * it back for a file of its own, so a descriptor in the job's table is never safe to use.
 */
#ifndef GUARD_FILE_THREAD_H
#define GUARD_FILE_THREAD_H

/* From here on it does the work that is given to with_own_descriptors. */
void file_thread_start(void);

#endif
