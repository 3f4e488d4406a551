/* Arrays that grow. A zeroed one is empty, and its owner frees the items with heap_free. */
#ifndef GUARD_ARRAY_H
#define GUARD_ARRAY_H

#include <stdlib.h>

#include "common/base/heap.h"

#define ARRAY_OF(type)   \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* NOLINTBEGIN(bugprone-sizeof-expression): some arrays hold pointers. */
#define APPEND(array, ...)                                                                        \
    ((array).items =                                                                              \
         heap_make_room((array).items, (array).count, &(array).capacity, sizeof(*(array).items)), \
     (array).items[(array).count++] = (__VA_ARGS__))
#define SORT(array, compare)                                                                  \
    ((array).count > 0 ? qsort((array).items, (array).count, sizeof(*(array).items), compare) \
                       : (void)0)
/* NOLINTEND(bugprone-sizeof-expression) */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int first_nonzero(const int *orders, size_t count)
{
    while (*orders == 0 && --count > 0) {
        orders++;
    }
    return *orders;
}

/* Of several comparisons, the first that is no tie. */
#define IN_TURN(...) first_nonzero((int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int))

#endif
