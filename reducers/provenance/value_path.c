#include "reducers/provenance/value_path.h"

#include "common/base/heap.h"

/* Values share the beginnings of their trails. */
struct trail {
    uint32_t references;
    uint32_t length;
    uint64_t omitted_hops;
    struct trail *before;
    struct op_label op;
};

/* A module's first op holds a stand-in for it, which shares its path. */
static bool is_same_module(const struct module *a, const struct module *b)
{
    return a == b || (a != NULL && b != NULL && a->path != NULL && a->path == b->path);
}

static bool is_same_place(const struct op_label *a, const struct op_label *b)
{
    if (a->step != b->step || a->scope.phase != b->scope.phase ||
        !is_same_module(a->scope.module, b->scope.module)) {
        return false;
    }
    return a->scope.module != NULL || (a->name == b->name && a->site == b->site);
}

struct trail *trail_extend(struct trail *trail, const struct op_label *op)
{
    if (trail != NULL && is_same_place(&trail->op, op)) {
        return trail_hold(trail);
    }
    struct trail *extended = HEAP_NEW(struct trail);
    *extended = (struct trail){.references = 1, .length = 1, .op = *op};
    if (trail == NULL) {
        return extended;
    }
    /* A NaN in the weights travels for ever, so a full trail only replaces its last hop. */
    bool is_full = trail->length == FINDING_MAX_HOPS;
    extended->before = trail_hold(is_full ? trail->before : trail);
    extended->length = extended->before->length + 1;
    extended->omitted_hops = trail->omitted_hops + is_full;
    return extended;
}

struct trail *trail_hold(struct trail *trail)
{
    if (trail != NULL) {
        trail->references++;
    }
    return trail;
}

void trail_release(struct trail *trail)
{
    while (trail != NULL && --trail->references == 0) {
        struct trail *before = trail->before;
        heap_free(trail);
        trail = before;
    }
}

void trail_describe(const struct trail *trail, struct finding_path *path)
{
    path->hop_count = trail != NULL ? trail->length : 0;
    path->omitted_hops = trail != NULL ? trail->omitted_hops : 0;
    for (; trail != NULL; trail = trail->before) {
        path->hops[trail->length - 1] = trail->op;
    }
}
