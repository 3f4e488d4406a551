#include "reducers/findings/finding_access.h"

#include "reducers/order/streams.h"

struct finding_access *finding_add_op(struct finding *finding, const char *role,
                                      const struct op_label *op)
{
    struct finding_access *access = &finding->accesses[finding->access_count++];
    access->role = role;
    access->op = op->name;
    access->site = op->site;
    access->scope = op->scope;
    struct text stream = TEXT_IN(access->stream);
    stream_describe(op->stream, &stream);
    return access;
}

struct finding_access *finding_add_host_action(struct finding *finding, const char *role,
                                               const char *name, const struct site *site)
{
    struct finding_access *access = &finding->accesses[finding->access_count++];
    *access = (struct finding_access){.role = role, .op = name, .stream = "the host", .site = site};
    return access;
}
