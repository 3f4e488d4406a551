/* Copies of the names that the job makes up, kept for the life of the process in bounded memory. */
#ifndef GUARD_NAMES_H
#define GUARD_NAMES_H

enum {
    NAME_SIZE = 512 /* longer names are cut */
};

/*
 * Equal names give the same pointer. Once there are too many, a new name has its numbers replaced,
 * as in "step #", and when there are too many of those as well, all new names become one.
 */
const char *name_intern(const char *name);

/*
 * One lock covers names, regions and NVTX's handles. They are in use before the guard starts, when
 * a child may still go on to use CUDA, so a fork never leaves this lock held.
 */
void names_lock(void);
void names_unlock(void);
const char *name_intern_locked(const char *name);

#endif
