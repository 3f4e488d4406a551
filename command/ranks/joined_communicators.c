#include "command/ranks/joined_communicators.h"

static int compare_members(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left;
    const struct member *b = *(struct member *const *)right;
    return IN_TURN(COMPARE(a->id, b->id), COMPARE(a->size, b->size), COMPARE(a->rank, b->rank),
                   COMPARE(a->process->started, b->process->started));
}

/* With NCCL_COMM_ID, every run has the same ids. Then a rank's second use of one is a second run.
 */
static void join_one_id(struct folder *folder, struct member **members, size_t count)
{
    size_t first_joined = folder->communicators.count;
    size_t use = 0;
    for (size_t i = 0; i < count; i++) {
        use = i > 0 && members[i]->rank == members[i - 1]->rank ? use + 1 : 0;
        if (first_joined + use == folder->communicators.count) {
            struct joined_communicator *joined = HEAP_NEW(struct joined_communicator);
            *joined = (struct joined_communicator){.id = members[i]->id, .size = members[i]->size};
            APPEND(folder->communicators, joined);
        }
        members[i]->joined = folder->communicators.items[first_joined + use];
        APPEND(members[i]->joined->members, members[i]);
    }
}

void join_communicators(struct folder *folder)
{
    member_array all = {0};
    for (size_t i = 0; i < folder->processes.count; i++) {
        const member_array *own = &folder->processes.items[i]->members;
        for (size_t j = 0; j < own->count; j++) {
            APPEND(all, own->items[j]);
        }
    }
    SORT(all, compare_members);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        const struct member *first = all.items[start];
        for (end = start + 1; end < all.count && first->id != 0; end++) {
            if (all.items[end]->id != first->id || all.items[end]->size != first->size) {
                break;
            }
        }
        join_one_id(folder, all.items + start, end - start);
    }
    heap_free(all.items);
}
