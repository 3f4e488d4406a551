/* What the sections of the page share. */
#ifndef GUARD_HTML_PAGE_H
#define GUARD_HTML_PAGE_H

#include "command/html/axis.h"
#include "command/html/groups.h"
#include "command/html/markup.h"
#include "command/html/step_records.h"

enum {
    SHOWN_GROUPS = 100
};

struct page {
    FILE *out;
    const struct merged *merged;
    const char *folder;
    json_t *groups;

    /* The map and the charts are of one job: the verdict's, or else the newest. */
    size_t job;
    uint32_t world_size;         /* 0 when it is not known */
    json_t *ranks;               /* its processes, without launchers and workers */
    json_t *findings;            /* its findings */
    struct stretches *stretches; /* one for each of `ranks` */
    const char **paths;          /* likewise, of their logs */
    bool *is_charted;            /* likewise */
    size_t charted_count;
    bool has_step_records;
    struct step_axis axis;
};

static inline bool is_finished(const json_t *process)
{
    return flag_field(process, "finished");
}

/* The caller frees the page's bytes with free. */
char *page_render(const struct merged *merged, const char *folder, size_t *size);

/* Whether the charts read each of its ranks. The caller frees the result. */
bool *choose_processes(const struct page *page, size_t *chosen_count);
void put_chosen_processes(const struct page *page);

void put_verdict(const struct page *page);
void put_rank_map(const struct page *page);
void put_gauge_charts(const struct page *page);
void put_peak_charts(const struct page *page);
void put_races(const struct page *page);
void put_findings(const struct page *page);
void put_processes(const struct page *page);

#endif
