#include "common/demangle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/heap.h"

#define ANONYMOUS_NAMESPACE "(anonymous namespace)::"

/* GCC's demangler is plain C. It is linked in privately, so no C++ library is needed to run. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

char *demangle_type(const char *symbol)
{
    int status = 0;
    char *name = __cxa_demangle(symbol, NULL, NULL, &status);
    if (name == NULL) {
        return heap_copy_string(symbol);
    }
    /* Its brackets would pass for a parameter list. */
    for (char *next = name; (next = strstr(next, ANONYMOUS_NAMESPACE)) != NULL;) {
        const char *rest = next + strlen(ANONYMOUS_NAMESPACE);
        memmove(next, rest, strlen(rest) + 1);
    }
    return name;
}

/* Without the prefix, a C function called "f" would come out as "float". */
char *demangle(const char *symbol)
{
    return strncmp(symbol, "_Z", 2) == 0 ? demangle_type(symbol) : heap_copy_string(symbol);
}

static int depth_change(char letter)
{
    if (letter == '<' || letter == '(' || letter == '{' || letter == '[') {
        return 1;
    }
    return letter == '>' || letter == ')' || letter == '}' || letter == ']' ? -1 : 0;
}

static struct span between(const char *start, const char *end)
{
    while (start < end && *start == ' ') {
        start++;
    }
    while (start < end && end[-1] == ' ') {
        end--;
    }
    return (struct span){start, (size_t)(end - start)};
}

/* If the text ends with this closing bracket, takes the whole group off it. */
static bool take_group(const char *start, const char **end, char closing, struct span *inside)
{
    if (*end == start || (*end)[-1] != closing) {
        return false;
    }
    int depth = 0;
    for (const char *next = *end; next > start;) {
        depth += depth_change(*--next);
        if (depth == 0) {
            *inside = between(next + 1, *end - 1);
            *end = next;
            return true;
        }
    }
    return false;
}

struct signature signature_of(const char *demangled)
{
    const struct span nothing = {demangled, 0};
    struct signature signature = {.template_arguments = nothing, .parameters = nothing};
    struct span whole = {demangled, strlen(demangled)};
    span_strip_suffix(&whole, " const");
    const char *end = whole.start + whole.length;
    signature.has_parameters = take_group(demangled, &end, ')', &signature.parameters);
    take_group(demangled, &end, '>', &signature.template_arguments);

    const char *qualified = demangled;
    const char *name = demangled;
    int depth = 0;
    for (const char *next = demangled; next < end; next++) {
        depth += depth_change(*next);
        if (depth == 0 && *next == ' ') {
            qualified = next + 1;
        }
        if (depth == 0 && (*next == ' ' || *next == ':')) {
            name = next + 1;
        }
    }
    signature.qualified_name = between(qualified, end);
    signature.name = between(name, end);
    return signature;
}

struct span span_item(struct span list, size_t index)
{
    const char *end = list.start + list.length;
    const char *item = list.start;
    int depth = 0;
    for (const char *next = list.start; next < end; next++) {
        depth += depth_change(*next);
        if (depth == 0 && *next == ',') {
            if (index == 0) {
                return between(item, next);
            }
            index--;
            item = next + 1;
        }
    }
    return between(index == 0 ? item : end, end);
}

struct span span_first_arguments(struct span type)
{
    const char *end = type.start + type.length;
    const char *opening = memchr(type.start, '<', type.length);
    int depth = 0;
    for (const char *next = opening; next != NULL && next < end; next++) {
        depth += depth_change(*next);
        if (depth == 0) {
            return between(opening + 1, next);
        }
    }
    return (struct span){type.start, 0};
}

bool span_equals(struct span span, const char *string)
{
    return strlen(string) == span.length && memcmp(span.start, string, span.length) == 0;
}

bool span_contains(struct span span, const char *string)
{
    return memmem(span.start, span.length, string, strlen(string)) != NULL;
}

bool span_strip_suffix(struct span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length < length) {
        return false;
    }
    const char *tail = span->start + span->length - length;
    if (memcmp(tail, suffix, length) != 0) {
        return false;
    }
    *span = between(span->start, tail);
    return true;
}

uint64_t span_number(struct span span)
{
    const unsigned decimal = 10;
    uint64_t number = 0;
    for (size_t i = 0; i < span.length && isdigit((unsigned char)span.start[i]); i++) {
        number = number * decimal + (unsigned)(span.start[i] - '0');
    }
    return number;
}
