/*
 * libguard's checks by hand, for C, C++ and CUDA host code. There is nothing to link.
 * Every function does nothing unless libguard.so is preloaded. None waits for the GPU, fails, or
 * changes errno or dlerror. Strings are copied. Names that begin with libguard_ are private.
 */
#ifndef LIBGUARD_GUARD_H
#define LIBGUARD_GUARD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

/* Always inlined, so that a finding's stack starts at the caller. */
#define LIBGUARD_INLINE static __inline__ __attribute__((__always_inline__, __unused__))

enum guard_type {
    GUARD_FLOAT64 = 1,
    GUARD_FLOAT32 = 2,
    GUARD_FLOAT16 = 3,
    GUARD_BFLOAT16 = 4,
    GUARD_FLOAT8_E4M3 = 5,
    GUARD_FLOAT8_E5M2 = 6
};

/*
 * Reports an error under this label if `count` elements of device memory hold a NaN or an inf once
 * the work issued so far on the stream (a cudaStream_t or a CUstream) is done.
 */
LIBGUARD_INLINE void guard_check(const void *data, size_t count, enum guard_type type, void *stream,
                                 const char *label);

/* A step begins here. The n-th call begins step n. */
LIBGUARD_INLINE void guard_step(void);

/* Labels the ops that this thread issues in between. Regions nest, as "outer/inner". */
LIBGUARD_INLINE void guard_region_begin(const char *name);
LIBGUARD_INLINE void guard_region_end(void);

/* Suppresses findings that are born in the ops that this thread issues in between. */
LIBGUARD_INLINE void guard_ignore_begin(void);
LIBGUARD_INLINE void guard_ignore_end(void);

/*
 * The rest is how requests reach the library. Built programs depend on these numbers and layouts,
 * so they never change. A library passes over a request that it does not know.
 */
#define LIBGUARD_NOTE_NAME "libguard"
#define LIBGUARD_NOTE_TYPE 1

enum libguard_request_kind {
    LIBGUARD_CHECK = 1,
    LIBGUARD_STEP = 2, /* the detail is its number, as an int64_t, or NULL */
    LIBGUARD_REGION_BEGIN = 3,
    LIBGUARD_REGION_END = 4,
    LIBGUARD_IGNORE_BEGIN = 5,
    LIBGUARD_IGNORE_END = 6,
    LIBGUARD_SKIP_CHECK = 7 /* the detail is the reason, as a string */
};

/* Requests whose detail is a struct libguard_answer. */
enum libguard_question {
    LIBGUARD_FINDINGS = 64,
    LIBGUARD_METRICS = 65
};

/* Room for a string of JSON. One that fills it was cut short. */
struct libguard_answer {
    char *bytes;
    size_t capacity;
};

/* The detail of a check. */
struct libguard_array {
    const void *data;
    void *stream;
    const int64_t *sizes;
    const int64_t *strides; /* in elements */
    int32_t rank;
    int32_t type;
};

typedef void libguard_entry(int kind, const char *text, const void *detail);

/*
 * The library is found by an ELF note that holds the distance to its entry. dlsym would wipe
 * dlerror, and linkers settle a weak symbol as null in some kinds of executable.
 * The types are spelt out because <link.h> needs _GNU_SOURCE and defines thousands of macros.
 */
struct libguard_segment {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_size, size, alignment;
};

struct libguard_object {
    uintptr_t bias;
    const char *path;
    const struct libguard_segment *segments;
    uint16_t segment_count;
};

struct libguard_note {
    uint32_t name_size, value_size, type;
    char name[12];
    int32_t distance; /* from the start of the note */
};

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__)

extern int libguard_each_object(int (*visit)(struct libguard_object *, size_t, void *),
                                void *data) __asm__("dl_iterate_phdr");

/* Notes start at multiples of four bytes, and this one's first words are like no other's. */
static __inline__ int libguard_search(struct libguard_object *object, size_t size, void *entry)
{
    const struct libguard_note wanted = {sizeof(LIBGUARD_NOTE_NAME), sizeof(int32_t),
                                         LIBGUARD_NOTE_TYPE, LIBGUARD_NOTE_NAME, 0};
    const uint32_t segment_of_notes = 4;
    const struct libguard_segment *segment = object->segments;
    (void)size;
    for (; segment < object->segments + object->segment_count; segment++) {
        uintptr_t at = object->bias + segment->address;
        uintptr_t end = segment->type == segment_of_notes ? at + segment->size : at;
        for (; at + sizeof(wanted) <= end; at += sizeof(uint32_t)) {
            const struct libguard_note *note = (const struct libguard_note *)at;
            if (memcmp(note, &wanted, offsetof(struct libguard_note, distance)) == 0) {
                *(uintptr_t *)entry = at + (uintptr_t)(intptr_t)note->distance;
                return 1;
            }
        }
    }
    return 0;
}

static __inline__ libguard_entry *libguard_find(void)
{
    const uintptr_t absent = 1;
    static uintptr_t known;
    uintptr_t entry = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (entry == 0) {
        entry = absent;
        libguard_each_object(libguard_search, &entry);
        __atomic_store_n(&known, entry, __ATOMIC_RELAXED);
    }
    return entry != absent ? (libguard_entry *)entry : NULL;
}

#else

static __inline__ libguard_entry *libguard_find(void)
{
    return NULL;
}

#endif

LIBGUARD_INLINE void libguard_send(int kind, const char *text, const void *detail)
{
    libguard_entry *entry = libguard_find();
    if (entry != NULL) {
        entry(kind, text, detail);
    }
}

LIBGUARD_INLINE void guard_check(const void *data, size_t count, enum guard_type type, void *stream,
                                 const char *label)
{
    const int64_t size = (int64_t)count;
    const int64_t stride = 1;
    struct libguard_array array = {data, stream, &size, &stride, 1, (int32_t)type};
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    const uintptr_t per_thread_stream = 2; /* cudaStreamPerThread */
    array.stream = stream != NULL ? stream : (void *)per_thread_stream;
#endif
    libguard_send(LIBGUARD_CHECK, label, &array);
}

LIBGUARD_INLINE void guard_step(void)
{
    libguard_send(LIBGUARD_STEP, NULL, NULL);
}

LIBGUARD_INLINE void guard_region_begin(const char *name)
{
    libguard_send(LIBGUARD_REGION_BEGIN, name, NULL);
}

LIBGUARD_INLINE void guard_region_end(void)
{
    libguard_send(LIBGUARD_REGION_END, NULL, NULL);
}

LIBGUARD_INLINE void guard_ignore_begin(void)
{
    libguard_send(LIBGUARD_IGNORE_BEGIN, NULL, NULL);
}

LIBGUARD_INLINE void guard_ignore_end(void)
{
    libguard_send(LIBGUARD_IGNORE_END, NULL, NULL);
}

#ifdef __cplusplus
#pragma GCC diagnostic pop
#endif

#endif
