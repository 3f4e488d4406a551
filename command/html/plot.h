/* Draws a number for each column of steps, on a scale that fits them. */
#ifndef GUARD_HTML_PLOT_H
#define GUARD_HTML_PLOT_H

#include "command/html/page.h"

struct levels {
    bool is_known[MAX_COLUMNS];
    double values[MAX_COLUMNS];
};

struct scale {
    double bottom;
    double top;
    bool is_logarithmic;
};

/* Between these two come the paths. */
void put_plot_start(const struct page *page, const char *style, const char *description);
void put_plot_end(const struct page *page);

/* Each has gaps where nothing is known. With no lower levels an area goes down to the bottom. */
void put_line(const struct page *page, struct scale scale, const struct levels *levels);
void put_area(const struct page *page, struct scale scale, const struct levels *upper,
              const struct levels *lower);

/* Closes the plot's box, and labels its top and bottom. */
void put_scale(const struct page *page, struct scale scale);

#endif
