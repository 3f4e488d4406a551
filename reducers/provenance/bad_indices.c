#include "reducers/provenance/bad_indices.h"

struct search {
    uint64_t stride;
    uint64_t size;
    struct index_list list;
};

struct bad_elements bad_elements_of(const struct version *version)
{
    struct bad_elements bad = {.shape = version->shape, .result = version->result};
    if (version->map != NULL) {
        bad.map = *version->map;
    }
    return bad;
}

static size_t place_for(const struct index_list *list, uint64_t index)
{
    size_t place = 0;
    while (place < list->count && list->items[place] < index) {
        place++;
    }
    return place;
}

static bool is_listed(const struct index_list *list, uint64_t index)
{
    size_t place = place_for(list, index);
    return place < list->count && list->items[place] == index;
}

/* The lowest are kept. */
static void add_index(struct index_list *list, uint64_t index)
{
    size_t place = place_for(list, index);
    if (is_listed(list, index)) {
        return;
    }
    list->may_have_more |= list->count == LISTED_INDICES;
    if (place < LISTED_INDICES) {
        list->count = min_u64(list->count + 1, LISTED_INDICES);
        memmove(list->items + place + 1, list->items + place,
                (list->count - 1 - place) * sizeof(*list->items));
        list->items[place] = index;
    }
}

/* Every element from the first to the last is bad. */
static void add_all(struct search *search, uint64_t first, uint64_t last)
{
    uint64_t start = first / search->stride;
    uint64_t count = min_u64(last / search->stride - start + 1, search->size);
    for (uint64_t i = 0; i < count; i++) {
        add_index(&search->list, (start + i) % search->size);
    }
}

/* Some element from the first to the last is bad. */
static void add_if_certain(struct search *search, uint64_t first, uint64_t last)
{
    if (first / search->stride == last / search->stride) {
        add_all(search, first, first);
    }
}

static void note_doubt(struct search *search, uint64_t first, uint64_t last)
{
    uint64_t start = first / search->stride;
    uint64_t count = min_u64(last / search->stride - start + 1, search->size);
    for (uint64_t i = 0; i < count && !search->list.may_have_more; i++) {
        search->list.may_have_more = !is_listed(&search->list, (start + i) % search->size);
    }
}

/* Returns whether the map has any. */
static bool visit_stretches(struct search *search, const struct bad_elements *bad,
                            void (*visit)(struct search *, uint64_t first, uint64_t last))
{
    uint64_t length = 1;
    while (length * SCAN_MAP_BITS < shape_element_count(&bad->shape)) {
        length *= 2;
    }
    bool has_any = false;
    for (uint64_t bit = 0; bit < SCAN_MAP_BITS; bit++) {
        uint64_t first = max_u64(bit * length, bad->result.first_bad);
        uint64_t last = min_u64((bit + 1) * length - 1, bad->result.last_bad);
        if (bad->map.words[bit / SCAN_MAP_WORD_BITS] >> bit % SCAN_MAP_WORD_BITS & 1 &&
            first <= last) {
            visit(search, first, last);
            has_any = true;
        }
    }
    return has_any;
}

struct index_list bad_indices_along(const struct bad_elements *bad, uint32_t axis)
{
    const struct scan_result *result = &bad->result;
    struct search search = {.stride = shape_stride(&bad->shape, axis),
                            .size = bad->shape.sizes[axis]};
    uint64_t count = result->nan_count + result->inf_count;
    if (!bad->has_mask && count == result->last_bad - result->first_bad + 1) {
        add_all(&search, result->first_bad, result->last_bad);
        return search.list;
    }
    if (!bad->has_mask) {
        add_all(&search, result->first_bad, result->first_bad);
        add_all(&search, result->last_bad, result->last_bad);
    }
    if (!bad->has_mask && count == 2) {
        return search.list;
    }
    bool has_map = visit_stretches(&search, bad, add_if_certain);
    if (has_map && (bad->has_mask || result->negative_inf_count == 0)) {
        visit_stretches(&search, bad, note_doubt);
    } else {
        note_doubt(&search, result->first_bad, result->last_bad);
    }
    return search.list;
}
