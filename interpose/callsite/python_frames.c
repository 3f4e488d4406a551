#include "interpose/callsite/python_frames.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/message.h"
#include "common/loader/loaded.h"
#include "common/model/site.h"

/* The same in every supported version. */
enum {
    OBJECT_TYPE = 8,
    TYPE_NAME = 24,
    TYPE_DEALLOCATE = 48,
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    STRING_KIND_SHIFT = 2,
    STRING_KIND_MASK = 7,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    REFERENCE_TAG_MASK = 3,
    FIRST_INTERNAL_OWNER = 3, /* frames that the interpreter makes for its own use */
    INSTRUCTION_SIZE = 2,
    ABSENT = -1,
};

/* The interpreter may put a frame of its own under each of the job's. */
enum {
    SITE_LINKS = 2 * SITE_MAX_DEPTH
};

enum {
    DEATH_SLOTS = 1 << 14,
    DEATHS_SHIFT = 32
};

/* Byte offsets in CPython's structures on x86-64, for builds with a GIL. */
struct layout {
    int minor;
    int thread_frame;
    int cframe_frame; /* where the thread points to a _PyCFrame first */
    int frame_previous;
    int frame_code;
    int frame_instruction;
    int frame_owner;
    int code_instructions; /* ABSENT: the frame holds an index, not a pointer */
    int code_file;
    int code_name;
    int ascii_data;
    int wide_data;
    int frame_locals;
};

static const struct layout LAYOUTS[] = {
    {10, 24, ABSENT, 24, 32, 96, ABSENT, ABSENT, 104, 112, 48, 72, 352},
    {11, 56, 8, 48, 32, 56, 69, 184, 112, 120, 48, 72, 72},
    {12, 56, 0, 8, 0, 56, 70, 192, 112, 120, 40, 56, 72},
    {13, 72, ABSENT, 8, 0, 56, 70, 200, 112, 120, 40, 56, 72},
    {14, 72, ABSENT, 8, 0, 56, 74, 208, 112, 120, 40, 56, 80},
    {15, 72, ABSENT, 8, 0, 56, 74, 208, 112, 120, 40, 56, 80},
};

READ_MOSTLY static struct {
    bool is_known;
    struct layout layout;
    int (*is_initialized)(void);
    const char *(*this_thread_state)(void);
    int (*line_at)(const void *code, int byte_offset);
    void *code_type;
    void (*deallocate_code)(void *code);
} python;

/* How many code objects have died at the addresses of each slot. */
static _Atomic uint32_t deaths[DEATH_SLOTS];

/* A stack's identity is read without touching its code, so any such death changes them all. */
static atomic_bool is_in_known_stack[DEATH_SLOTS];
READ_MOSTLY static _Atomic uint32_t deaths_in_known_stacks;

static inline _Atomic uint32_t *deaths_at(const void *code)
{
    return &deaths[hash_slot((uintptr_t)code, DEATH_SLOTS)];
}

static void count_death(void *code)
{
    atomic_fetch_add_explicit(deaths_at(code), 1, memory_order_relaxed);
    atomic_bool *is_known = &is_in_known_stack[hash_slot((uintptr_t)code, DEATH_SLOTS)];
    if (*is_known) {
        *is_known = false;
        deaths_in_known_stacks++;
    }
    python.deallocate_code(code);
}

/*
 * New code often gets a dead one's address, and its strings those of the dead one's strings. To
 * compare their letters would slow every op, and Python's own watchers need the GIL and 3.12.
 */
static void watch_code_die(void)
{
    _Atomic(void (*)(void *)) *slot = (void *)((char *)python.code_type + TYPE_DEALLOCATE);
    python.deallocate_code = *slot;
    *slot = count_death;
}

static const struct layout *layout_for(const char *version)
{
    const int decimal = 10;
    /* Free-threaded builds have longer object headers. */
    if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading") != NULL) {
        return NULL;
    }
    long minor = strtol(version + 2, NULL, decimal);
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (LAYOUTS[i].minor == minor) {
            return &LAYOUTS[i];
        }
    }
    return NULL;
}

static void find_python(void)
{
    const char *(*get_version)(void) = loaded_symbol("Py_GetVersion");
    if (get_version == NULL) {
        return;
    }
    python.is_initialized = loaded_symbol_beside(get_version, "Py_IsInitialized", NULL);
    python.this_thread_state =
        loaded_symbol_beside(get_version, "PyGILState_GetThisThreadState", NULL);
    python.line_at = loaded_symbol_beside(get_version, "PyCode_Addr2Line", NULL);
    /* A program that refers to the type has its own copy of it, which comes first. */
    python.code_type = loaded_symbol("PyCode_Type");
    const struct layout *layout = layout_for(get_version());
    if (layout != NULL && python.is_initialized && python.this_thread_state && python.line_at &&
        python.code_type) {
        python.layout = *layout;
        python.is_known = true;
        watch_code_die();
    } else {
        const char *version = get_version();
        message("findings will show native frames: the frames of this build of Python %.*s cannot "
                "be read",
                (int)strcspn(version, " "), version);
    }
}

static const char *pointer_at(const char *object, int offset)
{
    const char *pointer = NULL;
    memcpy(&pointer, object + offset, sizeof(pointer));
    return pointer;
}

static const char *object_at(const char *frame, int offset)
{
    return (const char *)((uintptr_t)pointer_at(frame, offset) & ~(uintptr_t)REFERENCE_TAG_MASK);
}

static int int_at(const char *object, int offset)
{
    int value = 0;
    memcpy(&value, object + offset, sizeof(value));
    return value;
}

/* Any other frame has a code object. */
static inline bool is_internal(const struct layout *layout, const char *frame)
{
    return layout->frame_owner != ABSENT && frame[layout->frame_owner] >= FIRST_INTERNAL_OWNER;
}

static inline int byte_offset_of(const struct layout *layout, const char *frame, const char *code)
{
    if (layout->code_instructions == ABSENT) {
        return int_at(frame, layout->frame_instruction) * INSTRUCTION_SIZE;
    }
    return (int)(pointer_at(frame, layout->frame_instruction) - (code + layout->code_instructions));
}

/* It is yet to be mixed. The product is the one that finds the code's deaths. */
static inline uint64_t identity_of(const char *code, int byte_offset)
{
    uint64_t generation = atomic_load_explicit(deaths_at(code), memory_order_relaxed);
    return (uintptr_t)code * GOLDEN_RATIO + (generation << DEATHS_SHIFT | (uint32_t)byte_offset);
}

SLOW_PATH static void look_for_python(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
}

static bool can_read_frames(void)
{
    READ_MOSTLY static atomic_bool has_looked;
    if (!has_looked) {
        look_for_python();
        has_looked = true;
    }
    return python.is_known;
}

static const char *frame_below(const char *frame)
{
    return pointer_at(frame, python.layout.frame_previous);
}

const void *python_innermost_frame(void)
{
    const struct layout *layout = &python.layout;
    const char *thread =
        can_read_frames() && python.is_initialized() ? python.this_thread_state() : NULL;
    const char *frame = thread != NULL ? pointer_at(thread, layout->thread_frame) : NULL;
    if (frame != NULL && layout->cframe_frame != ABSENT) {
        frame = pointer_at(frame, layout->cframe_frame);
    }
    while (frame != NULL && is_internal(layout, frame)) {
        frame = frame_below(frame);
    }
    return frame;
}

bool python_runs_elsewhere(void)
{
    return can_read_frames() && python_innermost_frame() == NULL;
}

size_t python_backtrace(struct python_frame *frames, size_t capacity)
{
    const struct layout *layout = &python.layout;
    size_t depth = 0;
    const char *frame = python_innermost_frame();
    for (uint32_t links = 0; frame != NULL && depth < capacity; links++) {
        if (!is_internal(layout, frame)) {
            const char *code = object_at(frame, layout->frame_code);
            int offset = byte_offset_of(layout, frame, code);
            is_in_known_stack[hash_slot((uintptr_t)code, DEATH_SLOTS)] = true;
            frames[depth++] =
                (struct python_frame){frame, code, offset, links, identity_of(code, offset)};
        }
        frame = frame_below(frame);
    }
    return depth;
}

/* Adds the instruction that each frame is at, and returns the next frame. Every op does this. */
static inline const char *fold_frames(uint64_t *hash, const char *frame, size_t links)
{
    const struct layout layout = python.layout;
    uint64_t sum = *hash;
    if (layout.code_instructions != ABSENT) {
        for (; frame != NULL && links > 0; frame = frame_below(frame), links--) {
            sum = (sum + (uintptr_t)pointer_at(frame, layout.frame_instruction)) * GOLDEN_RATIO;
        }
    } else {
        for (; frame != NULL && links > 0; frame = frame_below(frame), links--) {
            sum = hash_mix(sum, (uintptr_t)object_at(frame, layout.frame_code));
            sum = hash_mix(sum, (uint32_t)int_at(frame, layout.frame_instruction));
        }
    }
    *hash = sum;
    return frame;
}

struct python_stack python_stack_from(const void *innermost)
{
    /* Mixed, or a death would give each instruction the identity of a later one. */
    uint64_t top = hash_mix(0, deaths_in_known_stacks);
    const char *rest = fold_frames(&top, innermost, PYTHON_TOP_LINKS);
    return (struct python_stack){top, rest};
}

uint64_t python_stack_identity(struct python_stack stack)
{
    fold_frames(&stack.top, stack.rest, SITE_LINKS - PYTHON_TOP_LINKS);
    return stack.top;
}

const void *python_first_argument(const void *innermost, uint32_t links)
{
    const char *frame = innermost;
    while (links-- > 0) {
        frame = frame_below(frame);
    }
    return object_at(frame, python.layout.frame_locals);
}

const char *python_type_name(const void *object)
{
    return pointer_at(pointer_at(object, OBJECT_TYPE), TYPE_NAME);
}

/* Of a string that is too long, the end says most. */
static void add_string(struct text *text, const char *string, size_t limit)
{
    int state = int_at(string, STRING_STATE);
    size_t width = (size_t)(state >> STRING_KIND_SHIFT & STRING_KIND_MASK);
    size_t length = (size_t)(uintptr_t)pointer_at(string, STRING_LENGTH);
    if (!(state & STRING_IS_COMPACT) || width > sizeof(uint32_t)) {
        text_add(text, "?");
        return;
    }
    const char *data =
        string + (state & STRING_IS_ASCII ? python.layout.ascii_data : python.layout.wide_data);
    for (size_t i = length > limit ? length - limit : 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, data + i * width, width);
        text_add_character(text, character);
    }
}

void python_frame_describe(const struct python_frame *frame, struct text *text)
{
    add_string(text, pointer_at(frame->code, python.layout.code_file), FRAME_TEXT_SIZE * 2 / 3);
    text_add(text, ":%d in ", python.line_at(frame->code, frame->byte_offset));
    add_string(text, pointer_at(frame->code, python.layout.code_name), FRAME_TEXT_SIZE / 4);
}
