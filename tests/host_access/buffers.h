/* Transfers to and from pinned memory, and the host's accesses, under names that reports show. */
#ifndef TESTS_HOST_BUFFERS_H
#define TESTS_HOST_BUFFERS_H

#include "tests/scenarios/fixture.h"

enum {
    PAGE = 4096,
    FLOATS_PER_PAGE = PAGE / sizeof(float)
};

/* Zeroed and page-aligned. With the flag "registered" it comes from the heap. */
float *new_pinned(size_t size);
void free_pinned(float *buffer);

/* BYTES bytes on stream_a, from x and to y. */
void start_download(float *target);
void start_upload(const float *source);
void finish_if_fixed(void);
void finish(void);

float load(const float *address);
void store(float *address, float value);

#endif
