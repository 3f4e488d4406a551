#include "common/model/site.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/heap.h"

#define PYTORCH_FOLDER "/torch/"
#define PYTORCH_LANDMARK "nn/modules/module.py"

enum {
    KNOWN_FOLDER_COUNT = 64
};

/* A job's own folder may have that name too. Each answer is kept in the low bit of its hash. */
static bool holds_pytorch(const char *folder, int length)
{
    static _Atomic uint64_t answers[KNOWN_FOLDER_COUNT];
    char landmark[FRAME_TEXT_SIZE + sizeof(PYTORCH_LANDMARK)];
    snprintf(landmark, sizeof(landmark), "%.*s" PYTORCH_LANDMARK, length, folder);
    uint64_t key = hash_string(0, landmark) << 1;
    _Atomic uint64_t *slot = &answers[hash_slot(key, KNOWN_FOLDER_COUNT)];
    uint64_t answer = *slot;
    if (answer >> 1 != key >> 1) {
        int job_errno = errno;
        answer = key | (access(landmark, F_OK) == 0);
        errno = job_errno;
        *slot = answer;
    }
    return answer & 1;
}

static bool is_in_pytorch(const char *text)
{
    for (const char *found = text; (found = strstr(found, PYTORCH_FOLDER)) != NULL; found++) {
        if (holds_pytorch(text, (int)(found - text + strlen(PYTORCH_FOLDER)))) {
            return true;
        }
    }
    return false;
}

bool frame_is_plumbing(const char *text)
{
    /* The first serves logs that are read where the job's PyTorch is not installed. */
    static const char *const PATTERNS[] = {
        "*-packages/torch/*",   "cuda[A-Z]* (*)",         "__cuda* (*)",
        "__device_stub__* (*)", "libcudart_static_* (*)", "*/libguard/__init__.py:*",
        FRAME_NOT_KEPT,
    };
    for (size_t i = 0; text != NULL && i < COUNT_OF(PATTERNS); i++) {
        if (fnmatch(PATTERNS[i], text, 0) == 0) {
            return true;
        }
    }
    return text != NULL && is_in_pytorch(text);
}

bool frame_is_python(const char *text)
{
    return fnmatch("*:[0-9]* in *", text, 0) == 0;
}

size_t length_of_file_and_line(const char *text)
{
    const char *colon = strrchr(text, ':');
    return colon != NULL ? (size_t)(colon - text) + strcspn(colon, " ") : strlen(text);
}

const char *site_innermost_line(const struct site *site)
{
    for (size_t i = 0; i < site->depth; i++) {
        if (!frame_is_plumbing(site->frames[i].text)) {
            return site->frames[i].text;
        }
    }
    return NULL;
}

static bool is_users_own(const char *text)
{
    return text != NULL && frame_is_python(text) && !frame_is_plumbing(text) &&
           fnmatch("@(*-packages/*|*/lib/python3*/*|<frozen *|<eval_with_key>*|*/torchinductor_*)",
                   text, FNM_EXTMATCH) != 0;
}

/* A framework may run from a checkout, so only top-level code shows which file is the script. */
const char *site_line_in_script(const struct site *site)
{
    const char *top = NULL;
    for (size_t i = 0; i < site->depth && top == NULL; i++) {
        const char *text = site->frames[i].text;
        top = is_users_own(text) && fnmatch("* in <module>", text, 0) == 0 ? text : NULL;
    }
    size_t path_length = top != NULL ? (size_t)(strrchr(top, ':') + 1 - top) : 0;
    for (size_t i = 0; i < site->depth; i++) {
        const char *text = site->frames[i].text;
        if (is_users_own(text) && (top == NULL || strncmp(text, top, path_length) == 0)) {
            return text;
        }
    }
    return NULL;
}

static uint64_t digest_of(const struct frame *frames, size_t depth, bool with_plumbing)
{
    uint64_t digest = 0;
    size_t shown = 0;
    for (size_t i = 0; i < depth && shown < SITE_SHOWN_FRAMES; i++) {
        if (with_plumbing || !frame_is_plumbing(frames[i].text)) {
            digest = frames[i].text != NULL ? hash_string(digest, frames[i].text)
                                            : hash_mix(digest, frames[i].address);
            shown++;
        }
    }
    return digest;
}

static size_t depth_in_module(const struct frame *frames, size_t depth)
{
    size_t inner = 0;
    while (inner < depth &&
           (frames[inner].text == NULL || strstr(frames[inner].text, PYTORCH_LANDMARK) == NULL)) {
        inner++;
    }
    return inner;
}

const struct site *site_create(const struct frame *frames, size_t depth)
{
    struct site *site = heap_allocate(sizeof(*site) + depth * sizeof(*frames));
    site->depth = depth;
    memcpy(site->frames, frames, depth * sizeof(*frames));
    site->digest = digest_of(frames, depth, false);
    size_t inner_depth = depth_in_module(frames, depth);
    site->digest_in_module = digest_of(frames, inner_depth, true);
    site->is_in_module = inner_depth < depth;
    if (site->digest == 0) {
        site->digest = digest_of(frames, depth, true);
    }
    return site;
}
