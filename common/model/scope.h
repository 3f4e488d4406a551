/* What the job was doing when it issued an op. Every name lives as long as the process. */
#ifndef GUARD_SCOPE_H
#define GUARD_SCOPE_H

#include <string.h>

#include "common/base/support.h"

#define BUILTIN_OPERATORS "aten::"

struct site;

enum phase {
    PHASE_NONE,
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_OPTIMIZER,
    PHASE_COUNT
};

/* A torch.nn.Module. */
struct module {
    /* Empty for the outermost one. NULL until Python has been asked, just after its first op. */
    _Atomic(const char *) path;
    const char *class_name;
    /* Its path up to the first number, such as "model.layers.3", or NULL. Equal ones are the same.
     */
    _Atomic(const char *) block;
    /* It has no weights, runs in no module that has, and has recorded no gradients, as a metric. */
    _Atomic bool is_aside;
};

/* A stretch of the job that it named itself, by hand or with NVTX. */
struct region {
    const char *name; /* "outer/inner", or NULL */
    bool is_ignored;
};

struct scope {
    enum phase phase;
    uint32_t forward_index; /* of a backward op: the low half of its forward op's index, or 0 */
    const struct module *module; /* for a backward op, that of its forward op */
    const char *node;            /* autograd's name for a backward op */
    const char *operator_name;   /* of PyTorch's innermost operator, such as aten::div */
    struct region region;
    bool has_forward_site; /* the op has no Python frames, and its site is its forward op's */
    bool is_recomputed;    /* a checkpoint is running its forward pass again */
    const struct site *replay_site; /* of the launch, for an op in a graph */
};

static inline const char *module_path_of(const struct scope *scope)
{
    return scope->module != NULL ? scope->module->path : NULL;
}

static inline const char *module_class_of(const struct scope *scope)
{
    return scope->module != NULL ? scope->module->class_name : NULL;
}

static inline const char *block_of(const struct scope *scope)
{
    return scope->module != NULL ? scope->module->block : NULL;
}

static inline bool scope_makes_gradients(const struct scope *scope)
{
    return scope->phase == PHASE_BACKWARD && !scope->is_recomputed;
}

/* Whether the operator is one of PyTorch's own. */
static inline bool scope_is_in_builtin(const struct scope *scope)
{
    return scope->operator_name != NULL &&
           strncmp(scope->operator_name, BUILTIN_OPERATORS, strlen(BUILTIN_OPERATORS)) == 0;
}

/* What the job would call an op: "div", where its kernel is some elementwise_kernel<DivFunctor>. */
static inline const char *plain_name_of(const char *op, const struct scope *scope)
{
    return scope_is_in_builtin(scope) ? scope->operator_name + strlen(BUILTIN_OPERATORS) : op;
}

static inline bool awaits_path(const struct scope *scope)
{
    return scope->module != NULL && scope->module->path == NULL;
}

/* A captured op keeps its scope, and the regions around the launch take it in too. */
static inline struct scope scope_in_replay(struct scope captured, struct scope launch,
                                           const struct site *launch_site)
{
    if (captured.region.name == NULL) {
        captured.region.name = launch.region.name;
    }
    captured.region.is_ignored = captured.region.is_ignored || launch.region.is_ignored;
    captured.forward_index = 0;
    captured.replay_site = launch_site;
    return captured;
}

/* NULL for PHASE_NONE. */
static inline const char *phase_name(enum phase phase)
{
    static const char *const NAMES[PHASE_COUNT] = {NULL, "forward", "backward", "optimizer"};
    return NAMES[phase];
}

#endif
