#include "command/logs/json_memory.h"

#include <jansson.h>
#include <malloc.h>
#include <stdlib.h>

#include "common/base/support.h"

/* The sizes that glibc rounds to. */
enum {
    GRAIN = sizeof(void *),
    CLASS_COUNT = 32,
    CLASS_STEP = 2 * GRAIN,
    /* malloc may hand out more than was asked for, so a size may be freed and never wanted. */
    MOST_BYTES_OF_A_SIZE = 256 << 10
};

struct spare {
    struct spare *next;
    size_t depth; /* of the list from here on */
};

/* By size: each holds at least a grain, and as many steps as its index. */
static _Thread_local struct spare *spares[CLASS_COUNT];

static void *take(size_t size)
{
    size_t steps = (max_u64(size, sizeof(struct spare)) + GRAIN - 1) / CLASS_STEP;
    if (steps >= CLASS_COUNT) {
        return malloc(size);
    }
    struct spare *spare = spares[steps];
    if (spare == NULL) {
        return malloc(GRAIN + steps * CLASS_STEP);
    }
    spares[steps] = spare->next;
    return spare;
}

static void give_back(void *memory)
{
    size_t steps = (malloc_usable_size(memory) - GRAIN) / CLASS_STEP;
    size_t depth = steps < CLASS_COUNT && spares[steps] != NULL ? spares[steps]->depth : 0;
    if (steps >= CLASS_COUNT || depth * steps * CLASS_STEP > MOST_BYTES_OF_A_SIZE) {
        free(memory);
        return;
    }
    struct spare *spare = memory;
    *spare = (struct spare){spares[steps], depth + 1};
    spares[steps] = spare;
}

void json_memory_recycle(void)
{
    json_set_alloc_funcs(take, give_back);
}

void json_memory_release(void)
{
    for (size_t steps = 0; steps < CLASS_COUNT; steps++) {
        while (spares[steps] != NULL) {
            struct spare *spare = spares[steps];
            spares[steps] = spare->next;
            free(spare);
        }
    }
}
