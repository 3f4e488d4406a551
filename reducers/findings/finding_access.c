#include "reducers/findings/finding_access.h"

void finding_add_op(struct finding *finding, const char *role, const struct op_label *op)
{
    INVARIANT(finding->access_count < FINDING_MAX_ACCESSES);
    finding->accesses[finding->access_count++] =
        (struct finding_access){.role = role,
                                .op = op->name,
                                .site = op->site,
                                .scope = op->scope,
                                .actor = ACTOR_STREAM,
                                .stream_label = op->stream};
}

struct finding_access *finding_add_host_action(struct finding *finding, const char *role,
                                               const char *name, const struct site *site)
{
    INVARIANT(finding->access_count < FINDING_MAX_ACCESSES);
    struct finding_access *access = &finding->accesses[finding->access_count++];
    *access = (struct finding_access){.role = role, .op = name, .site = site, .actor = ACTOR_HOST};
    return access;
}

void finding_set_buffer(struct finding *finding, const struct buffer *buffer)
{
    finding->buffer_site = buffer->site;
    finding->evidence.buffer = (struct buffer_evidence){buffer_range(buffer), buffer->tensor,
                                                        buffer->kind == MEMORY_PINNED};
}

void finding_set_tensor(struct finding *finding, enum dtype dtype, struct shape shape,
                        uint64_t element_count)
{
    uint32_t size = float_format_of(dtype)->size;
    finding->evidence.buffer.tensor = (struct tensor){{dtype, size}, element_count * size, shape};
}
