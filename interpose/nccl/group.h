/* The collectives that a thread has asked for and NCCL has yet to issue. */
#ifndef GUARD_NCCL_GROUP_H
#define GUARD_NCCL_GROUP_H

#include "common/containers/array.h"
#include "common/model/collective.h"

struct collective_group {
    unsigned depth;
    ARRAY_OF(struct collective) members;
    /* Its members in a capture, kept until NCCL has put their nodes in the graph. */
    struct captured_op *captured;
    bool is_capture_launched;
};

#endif
