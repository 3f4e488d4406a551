/* Reads compressed files, through the program that made them. */
#ifndef GUARD_UNPACK_H
#define GUARD_UNPACK_H

#include <stdbool.h>
#include <sys/types.h>

struct unpacked {
    int file;      /* a copy with no name, under TMPDIR; -1 if there is none */
    bool is_whole; /* if not, a message has said why */
};

/* As ".gz", or "" for a file that is not compressed. The others take only paths that have one. */
const char *packed_suffix_of(const char *path);

struct unpacked unpack(const char *path);

/* Unpacks little more than fits, and returns how many bytes it has stored. */
ssize_t unpack_head(const char *path, char *head, size_t size);

/* TMPDIR, or else the usual one. */
const char *temporary_folder(void);

#endif
