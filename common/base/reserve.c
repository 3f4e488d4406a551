#include "common/base/reserve.h"

#include <limits.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/message.h"

enum {
    FIRST_SIZE = 16 << 20,
    SIZE_CLASSES = sizeof(size_t) * CHAR_BIT
};

/* It has room for two to the power of its class in bytes, so that freed blocks serve again. */
struct block {
    struct block *next_spare;
    size_t size_class;
    alignas(max_align_t) char bytes[];
};

static alignas(max_align_t) char first_area[FIRST_SIZE];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *area = first_area;
static _Atomic size_t area_size = FIRST_SIZE;
static _Atomic size_t used; /* once it is not 0, the area stays where it is */
static struct block *spares[SIZE_CLASSES];

static bool move_to_area_of(size_t size)
{
    void *larger = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (larger == MAP_FAILED) {
        return false;
    }
    if (area != first_area) {
        munmap(area, area_size);
    }
    area = larger;
    area_size = size;
    return true;
}

bool reserve_secure(size_t size)
{
    /* Half goes to the rounding of blocks. */
    size_t needed = 2 * size + FIRST_SIZE / 2;
    if (needed <= area_size - used) {
        return true;
    }
    pthread_mutex_lock(&lock);
    bool is_secure = used == 0 && (needed <= area_size || move_to_area_of(needed));
    pthread_mutex_unlock(&lock);
    if (!is_secure) {
        give_up(OUT_OF_MEMORY);
    }
    return is_secure;
}

void *reserve_take(size_t size)
{
    size_t size_class = SIZE_CLASSES - __builtin_clzl(max_u64(size, alignof(max_align_t)) - 1);
    size_t whole = sizeof(struct block) + ((size_t)1 << size_class);
    pthread_mutex_lock(&lock);
    struct block *block = spares[size_class];
    if (block != NULL) {
        spares[size_class] = block->next_spare;
        memset(block->bytes, 0, size);
    } else if (whole <= area_size - used) {
        block = (struct block *)(area + atomic_fetch_add(&used, whole));
        block->size_class = size_class;
    }
    pthread_mutex_unlock(&lock);
    return block != NULL ? block->bytes : NULL;
}

bool reserve_give_back(void *memory)
{
    if (used == 0 || (uintptr_t)memory - (uintptr_t)area >= area_size) {
        return false;
    }
    struct block *block = CONTAINER_OF(memory, struct block, bytes);
    pthread_mutex_lock(&lock);
    block->next_spare = spares[block->size_class];
    spares[block->size_class] = block;
    pthread_mutex_unlock(&lock);
    return true;
}
