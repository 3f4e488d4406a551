/* The handler of faults on watched pages, which steps over the accesses that are innocent. */
#ifndef GUARD_HOST_TRAP_H
#define GUARD_HOST_TRAP_H

#include <signal.h>

/* For SIGSEGV and SIGTRAP. It allocates nothing and waits for no lock of the job's. */
void trap_handle(int number, siginfo_t *information, void *context);

#endif
