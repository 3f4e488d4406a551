/*
 * Gets at the bytes of one log. Its file may be compressed, and may hold several logs end to end.
 * A log is known by its file's path, to which " (bytes 10-20)" is added if it has company there.
 */
#ifndef GUARD_LOG_SOURCE_H
#define GUARD_LOG_SOURCE_H

#include <sys/types.h>

#include "common/base/support.h"
#include "common/containers/array.h"

struct log_source {
    int file; /* the caller closes it; -1 if there is none */
    off_t start;
    off_t end;
    bool is_whole; /* if not, a message has said why */
};

struct log_names {
    ARRAY_OF(char *) all;
    bool is_whole;
};

bool is_log_name(const char *name);

/* Whether it has the form HOST-PID.jsonl, as the library gives it. */
bool is_name_of_new_log(const char *name);

/* Whether the library made this file, and could not write even its first record. */
bool is_stub_of_log(const char *path);

/* The logs in a file. If it `may_be_foreign` and does not begin as a log does, there are none. */
struct log_names log_names_in(const char *path, bool may_be_foreign);
void log_names_free(struct log_names *names);

/* The length of the file's path, at the start of a log's name. */
size_t log_path_length(const char *name);

struct log_source log_source_open(const char *name);

/* A thread keeps the last file that it has unpacked, until it calls this. */
void log_source_forget(void);

#endif
