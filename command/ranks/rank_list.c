#include "command/ranks/rank_list.h"

enum {
    SHOWN_RANGES = 8
};

void rank_list_add(json_t *object, const char *field, int rank)
{
    if (!json_is_array(json_object_get(object, field))) {
        json_object_set_new_nocheck(object, field, json_array());
    }
    json_array_append_new(json_object_get(object, field), json_integer(rank));
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const json_int_t *)a, *(const json_int_t *)b);
}

void rank_list_tidy(json_t *ranks)
{
    ARRAY_OF(json_int_t) numbers = {0};
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        APPEND(numbers, number_at(ranks, i));
    }
    SORT(numbers, compare_numbers);
    json_array_clear(ranks);
    for (size_t i = 0; i < numbers.count; i++) {
        if (i == 0 || numbers.items[i] != numbers.items[i - 1]) {
            json_array_append_new(ranks, json_integer(numbers.items[i]));
        }
    }
    heap_free(numbers.items);
}

json_t *rank_list_of(const member_array *members)
{
    json_t *ranks = json_array();
    for (size_t i = 0; i < members->count; i++) {
        json_array_append_new(ranks, json_integer(members->items[i]->process->rank));
    }
    rank_list_tidy(ranks);
    return ranks;
}

void text_add_ranks(struct text *text, const json_t *ranks)
{
    size_t count = json_array_size(ranks);
    text_add(text, count == 1 ? "rank " : "ranks ");
    for (size_t i = 0, ranges = 0; i < count; ranges++) {
        if (ranges == SHOWN_RANGES) {
            text_add(text, " and %zu more", count - i);
            return;
        }
        long long first = number_at(ranks, i);
        long long last = first;
        for (i++; i < count && number_at(ranks, i) - 1 == last; i++) {
            last++;
        }
        text_add(text, "%s%lld", ranges > 0 ? ", " : "", first);
        if (last != first) {
            text_add(text, "-%lld", last);
        }
    }
}
