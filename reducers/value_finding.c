#include "reducers/value_finding.h"

struct finding *value_finding_open(const char *kind, enum severity severity, uint64_t key,
                                   const struct op_label *op)
{
    key = hash_mix(hash_mix(hash_string(severity, kind), key), finding_scope_key(&op->scope));
    struct finding *finding = finding_open(key);
    if (finding != NULL) {
        finding->check = "value";
        finding->kind = kind;
        finding->severity = severity;
        finding->step = op->step;
    }
    return finding;
}

uint64_t key_of_op(const struct op_label *op)
{
    uint64_t key = hash_string(hash_mix(op->site->digest, op->scope.phase), op->name);
    const struct module *module = op->scope.module;
    /* By name, since a module's first op holds a stand-in for it. */
    return module != NULL && module->path != NULL ? hash_string(key, module->path) : key;
}

void value_finding_set_frames(struct finding *finding, struct frames frames)
{
    finding->frames = frames.items;
    finding->frame_count = frames.count;
}
