/* What is known of a kernel from its name and its parameter layout. */
#ifndef GUARD_KERNEL_H
#define GUARD_KERNEL_H

#include <string.h>

#include "common/loader/demangle.h"
#include "common/model/op.h"

enum {
    MAX_TRACED_PARAMETERS = 63
};

/* One bit for each parameter. Both are 0 when nothing is known. */
struct pointer_uses {
    uint64_t loaded;
    uint64_t stored;
};

enum parameter_kind {
    PARAMETER_UNTYPED, /* the kernel's name carries no signature */
    PARAMETER_POINTER,
    PARAMETER_INTEGER,
    PARAMETER_FLOAT,
    PARAMETER_AGGREGATE,
};

struct parameter {
    size_t offset;
    size_t size;
    enum parameter_kind kind;
    bool points_to_const;
    bool points_to_pointers;
    struct element element; /* of the value, or of what it points to */
    struct span type;
};

struct family;

/* Kernels are never freed: findings keep their names. */
struct kernel {
    const char *symbol;
    const char *name; /* short enough to read */
    struct signature signature;
    _Atomic uint32_t lessons;    /* launches whose footprints were found at once, up to a limit */
    const struct family *family; /* the engine looks it up in the first */
    struct pointer_uses uses;
    bool has_layout;
    bool leads_overlap;
    _Atomic bool has_strayed; /* it was launched outside any operator that was observed */
    _Atomic enum outputs outputs;
    size_t parameter_count;
    struct parameter *parameters;
};

static inline bool kernel_is_pytorchs(const struct kernel *kernel)
{
    static const char NAMESPACE[] = "_ZN2at6native";
    return strncmp(kernel->symbol, NAMESPACE, strlen(NAMESPACE)) == 0;
}

/* When they are packed in one buffer. */
static inline size_t kernel_parameter_bytes(const struct kernel *kernel)
{
    if (kernel->parameter_count == 0) {
        return 0;
    }
    const struct parameter *last = &kernel->parameters[kernel->parameter_count - 1];
    return last->offset + last->size;
}

static inline void kernel_note_output(struct kernel *kernel, enum outputs seen)
{
    if (seen > kernel->outputs) {
        kernel->outputs = seen;
    }
}

#endif
