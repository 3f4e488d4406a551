#include "common/site.h"

#include <fnmatch.h>
#include <string.h>

#include "common/heap.h"

bool frame_is_plumbing(const char *text)
{
    static const char *const PATTERNS[] = {
        "*-packages/torch/*",   "cuda[A-Z]* (*)",         "__cuda* (*)",
        "__device_stub__* (*)", "libcudart_static_* (*)", "*/libguard/__init__.py:*",
    };
    for (size_t i = 0; text != NULL && i < COUNT_OF(PATTERNS); i++) {
        if (fnmatch(PATTERNS[i], text, 0) == 0) {
            return true;
        }
    }
    return false;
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

const struct site *site_create(const struct frame *frames, size_t depth)
{
    struct site *site = heap_allocate(sizeof(*site) + depth * sizeof(*frames));
    site->depth = depth;
    memcpy(site->frames, frames, depth * sizeof(*frames));
    site->digest = digest_of(frames, depth, false);
    if (site->digest == 0) {
        site->digest = digest_of(frames, depth, true);
    }
    return site;
}
