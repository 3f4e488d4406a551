/* Finds the files of logs in folders and their subfolders. */
#ifndef GUARD_LOG_PATHS_H
#define GUARD_LOG_PATHS_H

#include <sys/types.h>

#include "common/containers/array.h"
#include "common/containers/table.h"

struct log_file {
    char *path;
    off_t size;
    bool may_be_foreign; /* only its first bytes can tell it from another program's file */
};

/* A zeroed one is empty. It holds a file once, however many names lead to it. */
struct log_paths {
    ARRAY_OF(struct log_file *) files;
    struct table by_inode;
    struct table by_path;
    const struct log_paths *unwanted; /* files that are still as they were in these are left out */
    time_t since; /* below the top, files and folders that last changed earlier are left out */
    bool is_incomplete; /* a place could not be read, and a message has said so */
};

/* Takes a folder, or one file. */
void log_paths_add(struct log_paths *paths, const char *place);
bool log_paths_hold(const struct log_paths *paths, const char *path);
void log_paths_free(struct log_paths *paths);

#endif
