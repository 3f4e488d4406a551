/* In place of common/reserve.c: it has room only for what was secured ahead, as a graph's work is. */
#include <stdatomic.h>
#include <stdlib.h>

#include "common/reserve.h"

void *__libc_calloc(size_t count, size_t size);

static _Atomic int64_t room;

bool reserve_secure(size_t size)
{
    room = (int64_t)size;
    return true;
}

void *reserve_take(size_t size)
{
    bool fits = atomic_fetch_sub(&room, (int64_t)size) > (int64_t)size;
    return fits ? __libc_calloc(1, max_u64(size, 1)) : NULL;
}

bool reserve_give_back(void *memory)
{
    (void)memory;
    return false;
}
