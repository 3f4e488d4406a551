#include "interpose/python_frames.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/loaded.h"
#include "common/message.h"
#include "common/site.h"

/* The same in every supported version. */
enum {
    OBJECT_TYPE = 8,
    TYPE_NAME = 24,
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
    int code_first_line;
    int ascii_data;
    int wide_data;
    int frame_locals;
};

static const struct layout LAYOUTS[] = {
    {10, 24, ABSENT, 24, 32, 96, ABSENT, ABSENT, 104, 112, 40, 48, 72, 352},
    {11, 56, 8, 48, 32, 56, 69, 184, 112, 120, 72, 48, 72, 72},
    {12, 56, 0, 8, 0, 56, 70, 192, 112, 120, 68, 40, 56, 72},
    {13, 72, ABSENT, 8, 0, 56, 70, 200, 112, 120, 68, 40, 56, 72},
    {14, 72, ABSENT, 8, 0, 56, 74, 208, 112, 120, 68, 40, 56, 80},
    {15, 72, ABSENT, 8, 0, 56, 74, 208, 112, 120, 68, 40, 56, 80},
};

static struct {
    const struct layout *layout;
    int (*is_initialized)(void);
    const char *(*this_thread_state)(void);
    int (*line_at)(const void *code, int byte_offset);
    const void *code_type;
} python;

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
    if (python.is_initialized && python.this_thread_state && python.line_at && python.code_type) {
        python.layout = layout_for(get_version());
    }
    if (python.layout == NULL) {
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

static const char *innermost_frame(const struct layout *layout)
{
    const char *thread = python.is_initialized() ? python.this_thread_state() : NULL;
    const char *frame = thread != NULL ? pointer_at(thread, layout->thread_frame) : NULL;
    if (frame != NULL && layout->cframe_frame != ABSENT) {
        frame = pointer_at(frame, layout->cframe_frame);
    }
    return frame;
}

static bool read_frame(const struct layout *layout, const char *frame, struct python_frame *read)
{
    if (layout->frame_owner != ABSENT && frame[layout->frame_owner] >= FIRST_INTERNAL_OWNER) {
        return false;
    }
    const char *code = object_at(frame, layout->frame_code);
    if (code == NULL || pointer_at(code, OBJECT_TYPE) != python.code_type) {
        return false;
    }
    read->address = frame;
    read->code = code;
    if (layout->code_instructions == ABSENT) {
        read->byte_offset = int_at(frame, layout->frame_instruction) * INSTRUCTION_SIZE;
    } else {
        const char *instruction = pointer_at(frame, layout->frame_instruction);
        read->byte_offset = (int)(instruction - (code + layout->code_instructions));
    }
    uint64_t identity = hash_mix((uintptr_t)code, (uint64_t)read->byte_offset);
    identity = hash_mix(identity, (uintptr_t)pointer_at(code, layout->code_file));
    identity = hash_mix(identity, (uintptr_t)pointer_at(code, layout->code_name));
    read->identity = hash_mix(identity, (uint64_t)int_at(code, layout->code_first_line));
    return true;
}

static const struct layout *known_layout(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    return python.layout;
}

bool python_runs_elsewhere(void)
{
    const struct layout *layout = known_layout();
    return layout != NULL && innermost_frame(layout) == NULL;
}

size_t python_backtrace(struct python_frame *frames, size_t capacity)
{
    const struct layout *layout = known_layout();
    size_t depth = 0;
    const char *frame = layout != NULL ? innermost_frame(layout) : NULL;
    for (; frame != NULL && depth < capacity; frame = pointer_at(frame, layout->frame_previous)) {
        depth += read_frame(layout, frame, &frames[depth]);
    }
    return depth;
}

const void *python_first_argument(const struct python_frame *frame)
{
    return object_at(frame->address, python.layout->frame_locals);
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
        string + (state & STRING_IS_ASCII ? python.layout->ascii_data : python.layout->wide_data);
    for (size_t i = length > limit ? length - limit : 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, data + i * width, width);
        text_add_character(text, character);
    }
}

void python_frame_describe(const struct python_frame *frame, struct text *text)
{
    add_string(text, pointer_at(frame->code, python.layout->code_file), FRAME_TEXT_SIZE * 2 / 3);
    text_add(text, ":%d in ", python.line_at(frame->code, frame->byte_offset));
    add_string(text, pointer_at(frame->code, python.layout->code_name), FRAME_TEXT_SIZE / 4);
}
