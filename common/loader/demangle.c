#include "common/loader/demangle.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/reserve.h"

#define ANONYMOUS_NAMESPACE "(anonymous namespace)::"

enum {
    /* Twice what the worst symbol of the longest length can ask for. Few pages are ever touched. */
    DEMANGLER_STACK_SIZE = 4 << 20
};

/* The demangler recurses, and keeps its tables on the stack, where a job's thread may lack room. */
struct demangling {
    char stack[DEMANGLER_STACK_SIZE];
    ucontext_t caller;
    ucontext_t own;
    const char *symbol;
    bool has_begun;
    bool has_succeeded;
    size_t length;
    char name[LONGEST_DEMANGLED_NAME + 1];
};

/* GCC's demangler is plain C. It is linked in privately, so no C++ library is needed to run. */
int __gcclibcxx_demangle_callback(const char *symbol, void (*add)(const char *, size_t, void *),
                                  void *context);

/* A symbol can double its name with every few letters. The demangler holds nothing to free. */
static void add_or_abandon(const char *part, size_t length, void *context)
{
    struct demangling *work = context;
    if (length > LONGEST_DEMANGLED_NAME - work->length) {
        setcontext(&work->caller);
        return;
    }
    memcpy(work->name + work->length, part, length);
    work->length += length;
}

static void run_demangler(struct demangling *work)
{
    work->has_succeeded = __gcclibcxx_demangle_callback(work->symbol, add_or_abandon, work) == 0;
}

static void run_on_own_stack(struct demangling *work)
{
    getcontext(&work->own);
    work->own.uc_stack = (stack_t){.ss_sp = work->stack, .ss_size = sizeof(work->stack)};
    work->own.uc_link = &work->caller;
    makecontext(&work->own, (void (*)(void))run_demangler, 1, work);
    /* In two steps, since AddressSanitizer warns a job of each use of swapcontext. */
    getcontext(&work->caller);
    if (!work->has_begun) {
        work->has_begun = true;
        setcontext(&work->own);
    }
}

static char *demangled_or_null(const char *symbol)
{
    if (strnlen(symbol, LONGEST_SYMBOL + 1) > LONGEST_SYMBOL) {
        return NULL;
    }
    struct demangling *work = mmap(NULL, sizeof(*work), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (work == MAP_FAILED) {
        give_up(OUT_OF_MEMORY);
        return NULL;
    }
    work->symbol = symbol;
    run_on_own_stack(work);
    char *name = work->has_succeeded ? heap_copy_string(work->name) : NULL;
    munmap(work, sizeof(*work));
    return name;
}

static char *as_it_is(const char *symbol)
{
    size_t length = strnlen(symbol, LONGEST_SYMBOL);
    return memcpy(heap_allocate(length + 1), symbol, length);
}

char *demangle_type(const char *symbol)
{
    char *name = demangled_or_null(symbol);
    if (name == NULL) {
        return as_it_is(symbol);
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
    return strncmp(symbol, "_Z", 2) == 0 ? demangle_type(symbol) : as_it_is(symbol);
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
    struct signature signature = {
        .text = demangled, .template_arguments = nothing, .parameters = nothing};
    struct span whole = {demangled, strlen(demangled)};
    span_strip_suffix(&whole, " const");
    const char *end = whole.start + whole.length;
    take_group(demangled, &end, ')', &signature.parameters);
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

struct span span_take_item(struct span *list)
{
    const char *start = list->start;
    const char *end = start + list->length;
    const char *next = start;
    for (int depth = 0; next < end && (depth != 0 || *next != ','); next++) {
        depth += depth_change(*next);
    }
    list->start = next + (next < end);
    list->length = (size_t)(end - list->start);
    return between(start, next);
}

struct span span_item(struct span list, size_t index)
{
    for (; index > 0 && list.length > 0; index--) {
        span_take_item(&list);
    }
    return span_take_item(&list);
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
    uint64_t number = 0;
    for (size_t i = 0; i < span.length && isdigit((unsigned char)span.start[i]); i++) {
        number = number * DECIMAL + (unsigned)(span.start[i] - '0');
        if (number > UINT32_MAX) {
            return 0;
        }
    }
    return number;
}
