/* Makes a finding of the host's access to pinned memory that a stream may still be using. */
#ifndef GUARD_HOST_RACE_H
#define GUARD_HOST_RACE_H

#include "common/containers/clock.h"
#include "common/model/op.h"

/* An op's access to pinned memory, which the host has not waited for. */
struct transfer_in_flight {
    struct access access;
    struct op_label label;
    bool is_copy;
    struct moment moment;
    bool may_be_recycled; /* an allocator knows that it is over, and may have reused its memory */
};

struct host_access {
    uint64_t address;
    enum direction direction;
    const struct site *site;
    struct scope scope;
};

void host_race_report(const struct transfer_in_flight *transfer, const struct host_access *host);

#endif
