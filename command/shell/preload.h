/* Sets LD_PRELOAD to the libraries that lie beside this program. */
#ifndef GUARD_PRELOAD_H
#define GUARD_PRELOAD_H

#include <stdbool.h>

/* Keeps what was there. On failure it says why: the loader itself would only warn and go on. */
bool preload_guard(bool with_simulator);

/* Whether the guard would miss the calls of a library of this name that came before it. */
bool is_watched_library(const char *name);

/* Takes the value of --sim. On failure it says why. */
bool set_simulated_gpus(const char *count, void *unused);

/* Whether two arguments are "--sim N", which it complains of. */
bool is_stray_gpu_count(const char *before, const char *word);

#endif
