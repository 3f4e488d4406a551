/* In place of common/base/reserve.c: it has room only for what was secured ahead, as a graph's work
 * is.
 */
#include <stdlib.h>

#include "common/base/reserve.h"

void *__libc_calloc(size_t count, size_t size);

static HANDLER_LOCAL size_t room;

bool reserve_secure(size_t size)
{
    room = size;
    return true;
}

void *reserve_take(size_t size)
{
    if (size >= room) {
        return NULL;
    }
    room -= size;
    return __libc_calloc(1, max_u64(size, 1));
}

bool reserve_give_back(void *memory)
{
    (void)memory;
    return false;
}
