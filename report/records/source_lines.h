/* The text of the job's own lines of Python. */
#ifndef GUARD_SOURCE_LINES_H
#define GUARD_SOURCE_LINES_H

#include "report/text/described.h"

/* A file that is changed after this call no longer shows what is running. */
void source_lines_begin(void);

/* Without its indentation. It is empty if the frame is NULL, or its file is changed or not there.
 */
void source_of_frame(const char *frame, char source[SOURCE_SIZE]);

#endif
