/* Asks PyTorch which stream a thread is on. A block belongs to the stream that allocated it. */
#ifndef GUARD_CURRENT_STREAM_H
#define GUARD_CURRENT_STREAM_H

#include "common/base/support.h"

/* The stream's handle, or NULL if the library that holds `allocator`, if given, cannot say. */
const void *torch_current_stream(const void *allocator, int8_t device);

#endif
