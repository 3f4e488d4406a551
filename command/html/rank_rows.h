/* The rows of the map: what each rank, or range of ranks, saw in each column of steps. */
#ifndef GUARD_HTML_RANK_ROWS_H
#define GUARD_HTML_RANK_ROWS_H

#include "command/html/page.h"
#include "common/containers/array.h"

/* Where several meet in one cell, the last is shown. */
enum cell {
    CELL_CLEAN,
    CELL_UNSCANNED,
    CELL_UNREACHED,
    CELL_UNGUARDED,
    CELL_BAD,
    CELL_SKIPPED,
    CELL_SPIKE,
    CELL_ORIGIN,
    CELL_COUNT
};

struct rank_row {
    uint32_t first;
    uint32_t last;
    uint8_t states[MAX_COLUMNS];
    bool races[MAX_COLUMNS]; /* one was first seen there */
};

struct rank_rows {
    ARRAY_OF(struct rank_row) all;
    bool is_folded; /* neighbours that look alike share a row */
    bool is_binned; /* and so do some that differ */
};

/* The caller frees the items. */
struct rank_rows rank_rows_of(const struct page *page);

#endif
