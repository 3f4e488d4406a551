/* C++ names, as kernels and native frames carry them. */
#ifndef GUARD_DEMANGLE_H
#define GUARD_DEMANGLE_H

#include "common/base/text.h"

enum {
    LONGEST_SYMBOL = 1024, /* GCC's demangler takes no more */
    LONGEST_DEMANGLED_NAME = 32 << 10
};

/* A piece of a longer string. */
struct span {
    const char *start;
    size_t length;
};

/* The parts of "void space::name<arguments>(parameters)". Missing parts are empty. */
struct signature {
    const char *text; /* which the parts lie in */
    struct span qualified_name;
    struct span name;
    struct span template_arguments;
    struct span parameters;
};

/*
 * The demangled name, or else the symbol, cut to LONGEST_SYMBOL: if it is not mangled, or past one
 * of the limits. It needs little of the caller's stack. Free it with heap_free.
 */
char *demangle(const char *symbol);

/* The same for a name from C++ type information. */
char *demangle_type(const char *symbol);

struct signature signature_of(const char *demangled);

/* Takes the first item off a comma-separated list, minding brackets. */
struct span span_take_item(struct span *list);

/* The item at an index of such a list. Empty past the end. */
struct span span_item(struct span list, size_t index);

/* What stands between the first '<' and the bracket that closes it. */
struct span span_first_arguments(struct span type);

bool span_equals(struct span span, const char *string);
bool span_contains(struct span span, const char *string);

/* Takes a suffix off if it is there, and the spaces before it. */
bool span_strip_suffix(struct span *span, const char *suffix);

/* The number that the span starts with. 0 if there is none, or if it needs over 32 bits. */
uint64_t span_number(struct span span);

#endif
