/* Where in the job a call was made. Sites are interned and live as long as the process. */
#ifndef GUARD_SITE_H
#define GUARD_SITE_H

#include "common/base/support.h"

/* The only frame of a stack for which there was no room. */
#define FRAME_NOT_KEPT "(too many call stacks)"

enum {
    SITE_MAX_DEPTH = 48,
    SITE_SHOWN_FRAMES = 8,
    FRAME_TEXT_SIZE = 400
};

struct frame {
    const char *text; /* "file.py:12 in function"; NULL for a native frame */
    uintptr_t address;
};

struct site {
    uint64_t digest;           /* equal for sites that a report would show alike */
    uint64_t digest_in_module; /* of the frames inside the innermost module, whoever called it */
    bool is_in_module;
    size_t depth;
    struct frame frames[]; /* innermost first */
};

/* PyTorch's Python frames and nvcc's stubs lie between a job and the GPU, and explain nothing. */
bool frame_is_plumbing(const char *text);

bool frame_is_python(const char *text);

/* Of a Python frame without its " in function". */
size_t length_of_file_and_line(const char *text);

/* These need the frames' texts, and return NULL if there is no such frame. */
const char *site_innermost_line(const struct site *site);

/* The innermost in the script that was started, or else outside Python and its packages. */
const char *site_line_in_script(const struct site *site);

/* Copies the frames, but not their strings. */
const struct site *site_create(const struct frame *frames, size_t depth);

#endif
