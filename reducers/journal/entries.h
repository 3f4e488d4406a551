/* How an event lies in the journal. Each entry starts with its kind. */
#ifndef GUARD_JOURNAL_ENTRIES_H
#define GUARD_JOURNAL_ENTRIES_H

#include "common/launch/launch.h"
#include "common/model/event.h"
#include "reducers/journal/journal.h"

enum entry_kind {
    ENTRY_BLOCK,
    ENTRY_TENSOR,
    ENTRY_BLOCK_FREE,
    ENTRY_SYNC,
    ENTRY_WORK,
};

struct block_entry {
    enum entry_kind kind;
    bool is_pooled;
    struct range range;
    const struct site *site;
    const void *own_stream;
};

struct tensor_entry {
    enum entry_kind kind;
    uint64_t address;
    struct tensor tensor;
};

struct block_free_entry {
    enum entry_kind kind;
    uint64_t address;
    const char *name;
    const struct site *site;
};

struct sync_entry {
    enum entry_kind kind;
    bool is_nested;
    struct sync sync;
};

/* The op's accesses follow. If they are yet to be found, then its iterator or a launch_entry. */
struct work_entry {
    enum entry_kind kind;
    enum counter counter;
    bool is_programmatic;
    enum {
        THEN_NOTHING,
        THEN_ITERATOR,
        THEN_LAUNCH
    } sequel;
    struct kernel *kernel;
    struct forecast forecast;
    struct op op;
};

/* The parameters follow, then the iterator, and then a new call with its tensors. */
struct launch_entry {
    struct launch launch;
    enum {
        CALL_NONE,
        CALL_NEW,
        CALL_AS_BEFORE
    } call;
};

/* Of an access, these bytes are followed by its summed axis and by the axes that its view has. */
#define ACCESS_HEAD_SIZE offsetof(struct access, view.axes)

_Static_assert(ACCESS_HEAD_SIZE + (VIEW_MAX_RANK + 1) * sizeof(struct axis) ==
                   sizeof(struct access),
               "only axes follow an access's head");

static inline size_t journal_aligned(size_t size)
{
    return (size + JOURNAL_ALIGNMENT - 1) & -(size_t)JOURNAL_ALIGNMENT;
}

#endif
