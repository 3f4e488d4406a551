#include "reducers/provenance/value_finding.h"

#include "reducers/findings/ledger.h"

static uint64_t whole_key(const char *kind, enum severity severity, uint64_t key,
                          const struct op_label *op)
{
    return hash_mix(hash_mix(hash_string(severity, kind), key), finding_scope_key(&op->scope));
}

static struct finding *begun(struct finding *finding, const char *kind, enum severity severity,
                             const struct op_label *op)
{
    if (finding != NULL) {
        finding->check = "value";
        finding->kind = kind;
        finding->severity = severity;
        finding->step = op->step;
    }
    return finding;
}

struct finding *value_finding_open(const char *kind, enum severity severity, uint64_t key,
                                   const struct op_label *op)
{
    return begun(finding_open(whole_key(kind, severity, key, op)), kind, severity, op);
}

struct finding *value_finding_open_on(const char *kind, enum severity severity, uint64_t key,
                                      const struct op_label *op)
{
    uint64_t places = finding_places_with(0, op);
    return begun(finding_open_at(whole_key(kind, severity, key, op), places), kind, severity, op);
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
