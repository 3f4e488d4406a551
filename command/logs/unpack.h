/* Reads compressed files, through the program that made them. */
#ifndef GUARD_UNPACK_H
#define GUARD_UNPACK_H

#include <stdbool.h>

struct unpacked {
    int file;      /* a copy with no name, under TMPDIR; -1 if there is none */
    bool is_whole; /* if not, a message has said why */
};

/* As ".gz", or "" for a file that is not compressed. The others take only paths that have one. */
const char *packed_suffix_of(const char *path);

struct unpacked unpack(const char *path);

/* False if it is seen to begin otherwise. It unpacks no more than that takes. */
bool may_unpack_to(const char *path, const char *beginning);

/* TMPDIR, or else the usual one. */
const char *temporary_folder(void);

#endif
