#include "reducers/provenance/value_path.h"

#include "common/base/heap.h"

/* Versions share the beginnings of their paths. */
struct value_path {
    uint32_t references;
    uint32_t length;
    unsigned traits;
    uint64_t omitted_hops;
    struct value_path *before;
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

struct value_path *path_extend(struct value_path *path, const struct op_label *op, unsigned traits)
{
    traits |= path_traits(path);
    bool stays = path != NULL && is_same_place(&path->op, op);
    if (stays && traits == path->traits) {
        return path_hold(path);
    }
    struct value_path *extended = HEAP_NEW(struct value_path);
    *extended = stays ? *path : (struct value_path){.length = 1, .op = *op};
    extended->references = 1;
    extended->traits = traits;
    if (path == NULL || stays) {
        path_hold(extended->before);
        return extended;
    }
    /* A NaN in the weights travels for ever, so a full path only replaces its last hop. */
    bool is_full = path->length == FINDING_MAX_HOPS;
    extended->before = path_hold(is_full ? path->before : path);
    extended->length = extended->before->length + 1;
    extended->omitted_hops = path->omitted_hops + is_full;
    return extended;
}

unsigned path_traits(const struct value_path *path)
{
    return path != NULL ? path->traits : 0;
}

struct value_path *path_hold(struct value_path *path)
{
    if (path != NULL) {
        path->references++;
    }
    return path;
}

void path_release(struct value_path *path)
{
    while (path != NULL && --path->references == 0) {
        struct value_path *before = path->before;
        heap_free(path);
        path = before;
    }
}

void path_describe(const struct value_path *path, struct finding_path *hops)
{
    hops->hop_count = path != NULL ? path->length : 0;
    hops->omitted_hops = path != NULL ? path->omitted_hops : 0;
    for (; path != NULL; path = path->before) {
        hops->hops[path->length - 1] = path->op;
    }
}
