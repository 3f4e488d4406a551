/* The environment that the doctor reads, and the one that it gives its children. */
#ifndef GUARD_DOCTOR_SURROUNDINGS_H
#define GUARD_DOCTOR_SURROUNDINGS_H

#include "command/doctor/probes/child.h"

/* NULL if it is unset or empty. */
const char *variable(const char *name);

/* Takes the next entry off a list such as PATH. The list becomes NULL after the last one. */
const char *next_entry(const char **list, const char *separators);

const char *find_on_path(const char *program);
bool is_same_file(const char *one, const char *other);
void remove_tree(const char *folder);

/* Whether the loader has mapped this entry of LD_PRELOAD into this process. */
bool is_preloaded(const char *entry);
bool is_guard_library(const char *entry);

/*
 * Leaves LD_PRELOAD as children need it: without the guard, which would write logs, and without
 * what cannot be loaded. Returns the setting that puts the guard back, or NULL if a file is
 * missing.
 */
const char *arrange_preloads(bool with_simulator);

/* Starts this program as one of the probes in probes.h. The argument may be NULL. */
void start_probe(struct child *child, const char *name, const char *argument,
                 const char *const *settings);

/* Starts inquiry.py. The topic is "all" or "nccl". */
void start_inquiry(struct child *child, const char *python, const char *topic,
                   const char *const *settings);

#endif
