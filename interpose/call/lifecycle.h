/* The guard's life in a process: idle until CUDA is first used, then running until exit. */
#ifndef GUARD_LIFECYCLE_H
#define GUARD_LIFECYCLE_H

/* Opens the log and starts the draining thread, the first time. */
void guard_start(void);

#endif
