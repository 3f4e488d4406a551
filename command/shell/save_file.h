/* Writes a file so that a reader finds the old one or the new one, whole. */
#ifndef GUARD_SAVE_FILE_H
#define GUARD_SAVE_FILE_H

#include <sys/types.h>

#include "common/base/support.h"

/* It takes the place of whatever has that name. On failure, errno says why. */
bool replace_file(const char *path, mode_t mode, const char *bytes, size_t size);

/* For a file that the user has named, which must be no log. False after saying what is wrong. */
bool save_file(const char *what, const char *path, const char *bytes, size_t size);

#endif
