#include "reducers/provenance/value_finding.h"

#include "common/system/system.h"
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
        finding->terms.time_ms = milliseconds_on(CLOCK_REALTIME);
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
    /* By name, since a module's first op holds a stand-in for it. */
    const char *path = module_path_of(&op->scope);
    /* Training and evaluation reach one fault by different callers. */
    uint64_t place = path != NULL && path[0] != '\0' ? hash_string(op->site->digest_in_module, path)
                                                     : op->site->digest;
    return hash_string(hash_mix(place, op->scope.phase), op->name);
}

void value_finding_set_frames(struct finding *finding, struct frames frames)
{
    finding->frames = frames.items;
    finding->frame_count = frames.count;
}
