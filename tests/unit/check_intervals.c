/* The interval set against a list, on ranges that take each of its short cuts. */
#include "common/containers/intervals.h"
#include "tests/unit/fixture.h"

enum {
    ROUNDS = 60000,
    NODES = 100,
    BLOCK = 512,
    BLOCKS = 300,
    CROWDED_SPACE = 4096,
    LONGEST_IN_CROWD = 40
};

static struct interval nodes[NODES];
static bool is_in[NODES];
static struct intervals set;

static void check_search(struct range range)
{
    static struct interval_list found;
    size_t overlapping = 0;
    bool holds_start = false;
    for (size_t i = 0; i < NODES; i++) {
        overlapping += is_in[i] && range_overlaps(nodes[i].range, range);
        holds_start |= is_in[i] && range_holds(nodes[i].range, range.start);
    }
    intervals_find(&set, range, &found);
    bool is_right = found.count == overlapping;
    for (size_t i = 0; i < found.count; i++) {
        const struct interval *node = found.items[i];
        is_right = is_right && is_in[node - nodes] && range_overlaps(node->range, range) &&
                   (i == 0 || found.items[i - 1]->range.start <= node->range.start);
    }
    const struct interval *holder = intervals_at(&set, range.start);
    if (holder != NULL) {
        is_right = is_right && is_in[holder - nodes] && range_holds(holder->range, range.start);
    }
    if (!is_right || holds_start != (holder != NULL)) {
        ck_abort_msg("wrong answer for [%lu, %lu)", range.start, range.end);
    }
}

static void compare_with_list(struct range (*random_range)(void))
{
    size_t count = set.count;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t index = random_below(NODES);
        if (is_in[index]) {
            intervals_remove(&set, &nodes[index]);
            count--;
        } else {
            nodes[index].range = random_range();
            intervals_insert(&set, &nodes[index]);
            count++;
        }
        is_in[index] = !is_in[index];
        check_search(random_range());
        check_search(nodes[random_below(NODES)].range);
    }
    ck_assert_uint_eq(set.count, count);
}

static struct range in_a_crowd(void)
{
    uint64_t start = random_below(CROWDED_SPACE);
    return (struct range){start, start + 1 + random_below(LONGEST_IN_CROWD)};
}

START_TEST(ranges_that_overlap_anyhow)
{
    compare_with_list(in_a_crowd);
}
END_TEST

static struct range in_blocks(void)
{
    uint64_t start = BLOCK * random_below(BLOCKS);
    return (struct range){start, start + 1 + random_below(BLOCK << random_below(4))};
}

START_TEST(blocks_that_are_split_merged_and_used_again)
{
    compare_with_list(in_blocks);
}
END_TEST

static struct range ever_higher(void)
{
    static uint64_t start;
    start += BLOCK * random_below(3);
    return (struct range){start, start + 1 + random_below(2 * BLOCK)};
}

START_TEST(addresses_that_never_come_again_leave_no_growing_table)
{
    compare_with_list(ever_higher);
    size_t capacity = set.capacity;
    compare_with_list(ever_higher);
    ck_assert_uint_eq(set.capacity, capacity);
}
END_TEST

RUN_TESTS("intervals", ranges_that_overlap_anyhow, blocks_that_are_split_merged_and_used_again,
          addresses_that_never_come_again_leave_no_growing_table)
