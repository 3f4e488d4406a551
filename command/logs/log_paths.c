#include "command/logs/log_paths.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "command/logs/log_source.h"
#include "common/base/heap.h"
#include "common/base/message.h"

enum {
    TOP_LEVEL = FTS_ROOTLEVEL + 1
};

static const struct log_file *file_at(const struct log_paths *paths, const char *path)
{
    return paths != NULL ? table_get(&paths->by_path, hash_string(0, path)) : NULL;
}

bool log_paths_hold(const struct log_paths *paths, const char *path)
{
    return file_at(paths, path) != NULL;
}

static bool is_first_visit(struct log_paths *paths, const struct stat *status)
{
    uint64_t key = hash_mix(hash_mix(0, status->st_dev), status->st_ino);
    bool is_first = table_get(&paths->by_inode, key) == NULL;
    table_put(&paths->by_inode, key, paths);
    return is_first;
}

static void add_file(struct log_paths *paths, const FTSENT *entry, off_t size)
{
    const struct log_file *old = file_at(paths->unwanted, entry->fts_path);
    if (old != NULL && old->size == size) {
        return;
    }
    bool is_surely_log = entry->fts_level == FTS_ROOTLEVEL ||
                         (entry->fts_level == TOP_LEVEL && is_name_of_new_log(entry->fts_name));
    struct log_file *file = HEAP_NEW(struct log_file);
    *file = (struct log_file){heap_copy_string(entry->fts_path), size, !is_surely_log};
    APPEND(paths->files, file);
    table_put(&paths->by_path, hash_string(0, file->path), file);
}

/* A folder changes when a log is made in it, so a tree of data need not be walked. */
static bool is_too_old(const struct log_paths *paths, const FTSENT *entry)
{
    int deepest_taken = entry->fts_info == FTS_D ? FTS_ROOTLEVEL : TOP_LEVEL;
    return paths->since != 0 && entry->fts_level > deepest_taken &&
           entry->fts_statp->st_mtime < paths->since;
}

static void visit(struct log_paths *paths, FTS *walk, FTSENT *entry)
{
    bool is_named = entry->fts_level == FTS_ROOTLEVEL;
    bool is_wanted = is_named || is_log_name(entry->fts_name);
    switch (entry->fts_info) {
    case FTS_D:
        if (is_too_old(paths, entry) || !is_first_visit(paths, entry->fts_statp)) {
            fts_set(walk, entry, FTS_SKIP);
        }
        break;
    case FTS_DP:
    case FTS_DC:
        break;
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        if (is_named || entry->fts_info != FTS_NS) {
            message("cannot read the folder %s: %s", entry->fts_path, strerror(entry->fts_errno));
            paths->is_incomplete |= is_named;
        } else if (is_wanted) {
            add_file(paths, entry, 0); /* reading it will say what is wrong */
        }
        break;
    default:
        if (is_wanted && !is_too_old(paths, entry) && is_first_visit(paths, entry->fts_statp)) {
            add_file(paths, entry, entry->fts_statp->st_size);
        }
    }
}

/* A folder's own logs go before any link to them from below. */
static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    int by_kind = ((*a)->fts_info == FTS_D) - ((*b)->fts_info == FTS_D);
    return by_kind != 0 ? by_kind : strcmp((*a)->fts_name, (*b)->fts_name);
}

void log_paths_add(struct log_paths *paths, const char *place)
{
    char *places[] = {(char *)place, NULL};
    FTS *walk = fts_open(places, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    if (walk == NULL) {
        message("cannot read the folder %s: %s", place, strerror(errno));
        paths->is_incomplete = true;
        return;
    }
    for (FTSENT *entry; (entry = fts_read(walk)) != NULL;) {
        visit(paths, walk, entry);
    }
    fts_close(walk);
}

void log_paths_free(struct log_paths *paths)
{
    for (size_t i = 0; i < paths->files.count; i++) {
        heap_free(paths->files.items[i]->path);
        heap_free(paths->files.items[i]);
    }
    heap_free((void *)paths->files.items);
    table_free(&paths->by_inode);
    table_free(&paths->by_path);
}
