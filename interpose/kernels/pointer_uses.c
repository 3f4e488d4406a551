/*
 * Each name in the text gets the set of pointer parameters that its value may derive from. The
 * order of statements is ignored, so a set can be too large but never too small.
 */
#include "interpose/kernels/pointer_uses.h"

#include <ctype.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"

/* The source of an address of the module's own, such as that of a table of constants. */
#define MODULE_VARIABLE (UINT64_C(1) << MAX_TRACED_PARAMETERS)

enum {
    /* A pass takes a pointer one step back through a loop, and compiled code needs a few. */
    MAX_PASSES = 32
};

/* Shared and local memory count as one register, since pointers may pass through them. */
static const struct span PRIVATE_MEMORY = {"[]", sizeof("[]") - 1};

struct trace {
    struct table sources; /* by the hash of a name */
    bool has_grown;
    /* These start afresh in each pass. */
    bool is_lost;
    bool is_in_signature;
    size_t kernel_count;
    size_t parameter_count;
    struct pointer_uses uses;
};

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '$' || letter == '%';
}

static struct span skip(struct span text, size_t count)
{
    return (struct span){text.start + count, text.length - count};
}

/* Takes the next name off the text, passing over numbers and directives. Empty at the end. */
static struct span take_name(struct span *text)
{
    for (char before = ' '; text->length > 0;) {
        size_t length = 0;
        while (length < text->length && is_name_letter(text->start[length])) {
            length++;
        }
        struct span name = {text->start, length};
        *text = skip(*text, max_u64(length, 1));
        if (length > 0 && before != '.' && !isdigit((unsigned char)name.start[0])) {
            return name;
        }
        before = name.start[0];
    }
    return *text;
}

static struct span take_word(struct span *text)
{
    while (text->length > 0 && strchr(" \t{}", text->start[0]) != NULL) {
        *text = skip(*text, 1);
    }
    struct span word = {text->start, 0};
    while (word.length < text->length && !isspace((unsigned char)word.start[word.length])) {
        word.length++;
    }
    *text = skip(*text, word.length);
    return word;
}

static bool starts_with(struct span text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.start, start, strlen(start)) == 0;
}

static uint64_t key_of(struct span name)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < name.length; i++) {
        hash = hash_mix(hash, (unsigned char)name.start[i]);
    }
    return hash;
}

static uint64_t sources_of_name(const struct trace *trace, struct span name)
{
    return (uintptr_t)table_get(&trace->sources, key_of(name));
}

static void add_to_name(struct trace *trace, struct span name, uint64_t sources)
{
    uint64_t known = sources_of_name(trace, name);
    if (name.length > 0 && (sources & ~known) != 0) {
        table_put(&trace->sources, key_of(name), (void *)(uintptr_t)(known | sources));
        trace->has_grown = true;
    }
}

static uint64_t sources_of(const struct trace *trace, struct span operands)
{
    uint64_t sources = 0;
    for (struct span name; (name = take_name(&operands)).length > 0;) {
        sources |= sources_of_name(trace, name);
    }
    return sources;
}

static void add_to(struct trace *trace, struct span operand, uint64_t sources)
{
    for (struct span name; sources != 0 && (name = take_name(&operand)).length > 0;) {
        add_to_name(trace, name, sources);
    }
}

/* An address from no known source was loaded from memory, and may point anywhere. */
static void use(struct trace *trace, struct span address, bool loads, bool stores)
{
    uint64_t sources = sources_of(trace, address);
    trace->is_lost = trace->is_lost || sources == 0;
    trace->uses.loaded |= loads ? sources & ~MODULE_VARIABLE : 0;
    trace->uses.stored |= stores ? sources & ~MODULE_VARIABLE : 0;
}

static void follow_directive(struct trace *trace, struct span statement)
{
    struct span rest = statement;
    if (span_contains(statement, ".entry")) {
        trace->kernel_count++;
        trace->is_in_signature = true;
    } else if (trace->is_in_signature && starts_with(statement, ".param")) {
        size_t index = trace->parameter_count++;
        trace->is_lost = trace->is_lost || index >= MAX_TRACED_PARAMETERS;
        if (span_contains(statement, ".ptr") && index < MAX_TRACED_PARAMETERS) {
            add_to_name(trace, take_name(&rest), UINT64_C(1) << index);
        }
    } else if (span_contains(statement, ".global") || span_contains(statement, ".const")) {
        add_to_name(trace, take_name(&rest), MODULE_VARIABLE);
    }
}

static void follow_private_access(struct trace *trace, struct span opcode, struct span operands)
{
    add_to_name(trace, PRIVATE_MEMORY,
                starts_with(opcode, "ld") ? 0 : sources_of(trace, operands) & ~MODULE_VARIABLE);
    if (starts_with(opcode, "ld") || starts_with(opcode, "atom")) {
        add_to(trace, span_item(operands, 0), sources_of_name(trace, PRIVATE_MEMORY));
    }
}

static void follow_access(struct trace *trace, struct span opcode, struct span operands)
{
    struct span first = span_item(operands, 0);
    struct span second = span_item(operands, 1);
    if (starts_with(opcode, "cp.async.ca") || starts_with(opcode, "cp.async.cg") ||
        starts_with(opcode, "ld.global") || starts_with(opcode, "ld.const")) {
        use(trace, second, true, false);
    } else if (starts_with(opcode, "st.global")) {
        use(trace, first, false, true);
    } else if (starts_with(opcode, "atom.global")) {
        use(trace, second, true, true);
    } else if (starts_with(opcode, "red.global")) {
        use(trace, first, true, true);
    } else if (starts_with(opcode, "st.param")) {
        trace->is_lost = trace->is_lost || (sources_of(trace, second) & ~MODULE_VARIABLE) != 0;
    } else if ((span_contains(opcode, ".shared") || span_contains(opcode, ".local")) &&
               !span_contains(opcode, ".global")) {
        follow_private_access(trace, opcode, operands);
    } else {
        trace->is_lost = true;
    }
}

static void follow(struct trace *trace, struct span statement)
{
    struct span opcode = take_word(&statement);
    if (starts_with(opcode, "@")) {
        opcode = take_word(&statement);
    }
    if (starts_with(opcode, ".")) {
        follow_directive(trace, (struct span){opcode.start, opcode.length + statement.length});
    } else if (starts_with(opcode, ")")) {
        trace->is_in_signature = false;
    } else if (span_contains(statement, "[") && !starts_with(opcode, "ld.param")) {
        follow_access(trace, opcode, statement);
    } else if (!starts_with(opcode, "set")) {
        add_to(trace, span_item(statement, 0), sources_of(trace, statement));
    }
}

static void follow_all(struct trace *trace, struct span text)
{
    *trace = (struct trace){.sources = trace->sources};
    while (text.length > 0) {
        size_t length = 0;
        /* strchr finds the NUL too. */
        while (length < text.length && strchr(";\n", text.start[length]) == NULL) {
            length++;
        }
        follow(trace, (struct span){text.start, length});
        text = skip(text, min_u64(length + 1, text.length));
    }
}

struct pointer_uses pointer_uses_in(struct span ptx)
{
    struct trace trace = {0};
    unsigned passes = 0;
    do {
        follow_all(&trace, ptx);
    } while (trace.has_grown && trace.kernel_count == 1 && ++passes < MAX_PASSES);
    heap_free(trace.sources.slots);
    bool is_settled = !trace.has_grown && !trace.is_lost && trace.kernel_count == 1;
    return is_settled ? trace.uses : (struct pointer_uses){0};
}
