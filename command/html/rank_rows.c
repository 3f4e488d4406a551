#include "command/html/rank_rows.h"

#include <stdlib.h>

#include "common/base/heap.h"

enum {
    UNFOLDED_ROWS = 32,
    MOST_ROWS = 40,
    BINS = 16,
    PINNED_ROWS = 12
};

static struct rank_row *add_row(struct rank_rows *rows, uint64_t first, uint64_t last,
                                enum cell state)
{
    APPEND(rows->all, (struct rank_row){.first = (uint32_t)first, .last = (uint32_t)last});
    struct rank_row *row = &rows->all.items[rows->all.count - 1];
    memset(row->states, state, sizeof(row->states));
    return row;
}

/* What a rank did in a step counts for more than what one of its records or processes lacks. */
static void paint(struct rank_row *row, const struct step_axis *axis, uint32_t first, uint32_t last,
                  enum cell state)
{
    if (last < axis->starts[0]) {
        return;
    }
    size_t end = axis_column_of(axis, last) + 1;
    for (size_t column = axis_column_of(axis, first); column < end; column++) {
        enum cell old = row->states[column];
        bool is_absence = old < CELL_BAD && state < CELL_BAD;
        row->states[column] = (uint8_t)(is_absence ? min_u64(old, state) : max_u64(old, state));
    }
}

/* A span knows its first and last troubled step, and how many lie between. */
static void paint_marks(struct rank_row *row, const struct step_axis *axis, struct step_marks marks,
                        enum cell state)
{
    if (marks.count > 2) {
        paint(row, axis, marks.first, marks.last, state);
    } else if (marks.count > 0) {
        paint(row, axis, marks.first, marks.first, state);
        paint(row, axis, marks.last, marks.last, state);
    }
}

static void paint_process(struct rank_row *row, const struct step_axis *axis,
                          const struct stretches *stretches)
{
    bool knows_reach = stretches->all.count > 0 || stretches->last_step > 0;
    paint(row, axis, 0, knows_reach ? stretches->last_step : UINT32_MAX, CELL_UNSCANNED);
    for (size_t i = 0; i < stretches->all.count; i++) {
        const struct stretch *stretch = &stretches->all.items[i];
        if (stretch->is_scanned) {
            paint(row, axis, stretch->first, stretch->last, CELL_CLEAN);
        }
        paint_marks(row, axis, stretch->bad, CELL_BAD);
        paint_marks(row, axis, stretch->skipped, CELL_SKIPPED);
        paint_marks(row, axis, stretch->spiked, CELL_SPIKE);
    }
}

static int compare_with_row(const void *rank, const void *row)
{
    uint32_t wanted = *(const uint32_t *)rank;
    return (wanted > ((const struct rank_row *)row)->last) -
           (wanted < ((const struct rank_row *)row)->first);
}

static void paint_finding(const struct rank_rows *rows, const struct step_axis *axis,
                          const json_t *finding)
{
    uint32_t rank = rank_of(finding);
    struct rank_row *row =
        bsearch(&rank, rows->all.items, rows->all.count, sizeof(*row), compare_with_row);
    size_t column = axis_column_of(axis, step_field(finding, "step"));
    if (row != NULL && is_origin(finding)) {
        row->states[column] = CELL_ORIGIN;
    } else if (row != NULL && is_race(finding) && severity_of(finding) != SEVERITY_NOTE) {
        row->races[column] = true;
    }
}

static struct rank_rows row_for_each_rank(const struct page *page)
{
    struct rank_rows rows = {0};
    uint64_t next = 0;
    for (size_t i = 0; i < json_array_size(page->ranks); i++) {
        uint32_t rank = rank_of(json_array_get(page->ranks, i));
        if (rank > next && page->world_size > 0) {
            add_row(&rows, next, rank - 1, CELL_UNGUARDED);
        }
        if (rank >= next) {
            add_row(&rows, rank, rank, CELL_UNREACHED);
            next = (uint64_t)rank + 1;
        }
        paint_process(&rows.all.items[rows.all.count - 1], &page->axis, &page->stretches[i]);
    }
    if (next < page->world_size) {
        add_row(&rows, next, page->world_size - 1, CELL_UNGUARDED);
    }
    for (size_t i = 0; rows.all.count > 0 && i < json_array_size(page->findings); i++) {
        paint_finding(&rows, &page->axis, json_array_get(page->findings, i));
    }
    return rows;
}

static void absorb(struct rank_row *row, const struct rank_row *next)
{
    row->last = next->last;
    for (size_t column = 0; column < MAX_COLUMNS; column++) {
        row->states[column] = (uint8_t)max_u64(row->states[column], next->states[column]);
        row->races[column] = row->races[column] || next->races[column];
    }
}

static bool look_alike(const struct rank_row *a, const struct rank_row *b, size_t columns)
{
    return a->last + 1 == b->first && memcmp(a->states, b->states, columns) == 0 &&
           memcmp(a->races, b->races, columns) == 0;
}

static void fold(struct rank_rows *rows, size_t columns)
{
    size_t kept = 1;
    for (size_t i = 1; i < rows->all.count; i++) {
        if (look_alike(&rows->all.items[kept - 1], &rows->all.items[i], columns)) {
            absorb(&rows->all.items[kept - 1], &rows->all.items[i]);
        } else {
            rows->all.items[kept++] = rows->all.items[i];
        }
    }
    rows->is_folded = kept < rows->all.count;
    rows->all.count = kept;
}

static size_t origin_column(const struct rank_row *row)
{
    const uint8_t *origin = memchr(row->states, CELL_ORIGIN, MAX_COLUMNS);
    return origin != NULL ? (size_t)(origin - row->states) : MAX_COLUMNS;
}

/* The rows with the earliest origins stay apart. */
static bool *choose_pinned(const struct rank_rows *rows)
{
    bool *pinned = heap_allocate(rows->all.count * sizeof(*pinned));
    size_t count = 0;
    for (size_t column = 0; column < MAX_COLUMNS; column++) {
        for (size_t i = 0; i < rows->all.count && count < PINNED_ROWS; i++) {
            if (origin_column(&rows->all.items[i]) == column) {
                pinned[i] = true;
                count++;
            }
        }
    }
    return pinned;
}

static void bin(struct rank_rows *rows, uint64_t rank_count)
{
    uint64_t size = (rank_count + BINS - 1) / BINS;
    bool *pinned = choose_pinned(rows);
    size_t kept = 1;
    for (size_t i = 1; i < rows->all.count; i++) {
        struct rank_row *previous = &rows->all.items[kept - 1];
        if (!pinned[i] && !pinned[i - 1] &&
            previous->first / size == rows->all.items[i].first / size) {
            absorb(previous, &rows->all.items[i]);
        } else {
            rows->all.items[kept++] = rows->all.items[i];
        }
    }
    heap_free(pinned);
    rows->is_binned = true;
    rows->all.count = kept;
}

struct rank_rows rank_rows_of(const struct page *page)
{
    struct rank_rows rows = row_for_each_rank(page);
    if (rows.all.count > UNFOLDED_ROWS) {
        fold(&rows, page->axis.count);
    }
    if (rows.all.count > MOST_ROWS) {
        bin(&rows, (uint64_t)rows.all.items[rows.all.count - 1].last + 1);
    }
    return rows;
}
