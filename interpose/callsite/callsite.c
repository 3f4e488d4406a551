#include "interpose/callsite/callsite.h"

#include <pthread.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/containers/table.h"
#include "common/loader/unwinder.h"
#include "common/results/coverage.h"
#include "interpose/companion/companion.h"
#include "interpose/core/thread.h"

enum {
    NATIVE_DEPTH = 24,
    SHORT_DEPTH = 5, /* enough to get past nvcc's stubs */
    RECENT_FRAME_COUNT = 8192,
    /* Sites are never freed. Past the first size they are shortened, and past the second lost. */
    ROOM_FOR_WHOLE_STACKS = 32 << 20,
    ROOM_FOR_SHORT_STACKS = 40 << 20,
    BOOKKEEPING_BYTES = 80 /* the allocator's header, and slots in a table */
};

struct recent_frame {
    uint64_t identity;
    const char *text;
};

/* Texts and sites are found by their contents, so code that is compiled again adds none. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table sites;
static struct table texts;
static struct recent_frame recent_frames[RECENT_FRAME_COUNT];
static size_t bytes_kept;

static const char *intern_text(const char *text)
{
    uint64_t key = hash_string(0, text);
    char *known = table_get(&texts, key);
    if (known == NULL && bytes_kept < ROOM_FOR_SHORT_STACKS) {
        known = heap_copy_string(text);
        table_put(&texts, key, known);
        bytes_kept += strlen(text) + BOOKKEEPING_BYTES;
    }
    return known != NULL ? known : FRAME_NOT_KEPT;
}

/* The strings are copied when a frame is first seen, since its code object may die. */
static const char *text_of(const struct python_frame *frame)
{
    struct recent_frame *recent = &recent_frames[hash_slot(frame->identity, RECENT_FRAME_COUNT)];
    if (recent->text == NULL || recent->identity != frame->identity) {
        char storage[FRAME_TEXT_SIZE];
        struct text text = TEXT_IN(storage);
        python_frame_describe(frame, &text);
        *recent = (struct recent_frame){frame->identity, intern_text(storage)};
    }
    return recent->text;
}

/* NULL if it is new and that much room is taken. */
static const struct site *find_or_add(const struct frame *frames, size_t depth, size_t room)
{
    uint64_t key = 0;
    for (size_t i = 0; i < depth; i++) {
        key = hash_mix(key, (uintptr_t)frames[i].text + frames[i].address);
    }
    const struct site *site = table_get(&sites, key);
    if (site == NULL && bytes_kept < room) {
        site = site_create(frames, depth);
        table_put(&sites, key, (void *)site);
        bytes_kept += sizeof(*site) + depth * sizeof(*frames) + BOOKKEEPING_BYTES;
    }
    return site;
}

/* Keeps the innermost frame, and the job's own that are nearest to it. Returns the new depth. */
static size_t shorten(struct frame *frames, size_t depth)
{
    size_t kept = 0;
    for (size_t i = 0; i < depth && kept < SHORT_DEPTH; i++) {
        if (i == 0 || !frame_is_plumbing(frames[i].text)) {
            frames[kept++] = frames[i];
        }
    }
    return kept;
}

static const struct site *intern(struct frame *frames, size_t depth)
{
    const struct site *site = find_or_add(frames, depth, ROOM_FOR_WHOLE_STACKS);
    if (site == NULL) {
        coverage_add(MISSED_STACKS, 1);
        site = find_or_add(frames, shorten(frames, depth), ROOM_FOR_SHORT_STACKS);
    }
    return site != NULL ? site : find_or_add(&(struct frame){.text = FRAME_NOT_KEPT}, 1, SIZE_MAX);
}

const struct site *callsite_of_python(const struct python_frame *python, size_t depth)
{
    struct frame frames[SITE_MAX_DEPTH];
    size_t kept = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < depth; i++) {
        const char *text = text_of(&python[i]);
        if (strncmp(text, COMPANION_FILE, strlen(COMPANION_FILE)) != 0) {
            frames[kept++] = (struct frame){.text = text};
        }
    }
    const struct site *site = intern(frames, kept);
    pthread_mutex_unlock(&lock);
    return site;
}

static const struct site *unwind(size_t *depth)
{
    uintptr_t native[NATIVE_DEPTH];
    struct frame frames[NATIVE_DEPTH];
    *depth = unwinder_backtrace(native, NATIVE_DEPTH);
    for (size_t i = 0; i < *depth; i++) {
        frames[i] = (struct frame){.address = native[i]};
    }
    pthread_mutex_lock(&lock);
    const struct site *site = intern(frames, *depth);
    pthread_mutex_unlock(&lock);
    return site;
}

__attribute__((noinline)) const struct site *callsite_native(void)
{
    const struct site *site =
        native_stacks_site(&this_thread()->native_stacks, __builtin_frame_address(0), unwind);
    __asm__ volatile(""); /* no tail call, so that the frame is still there */
    return site;
}
