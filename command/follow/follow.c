/*
 * Whole merges keep no place in any file, so logs may appear, be rewritten or end in half a line.
 * They also give the findings that take several ranks' logs, such as a hang.
 */
#include "command/follow/follow.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "command/follow/news.h"
#include "command/metrics/prometheus.h"
#include "command/ranks/model.h"
#include "command/text/print_report.h"
#include "common/base/message.h"
#include "common/system/system.h"

enum {
    SHORTEST_PAUSE_MILLISECONDS = 1000,
    LONGEST_PAUSE_MILLISECONDS = 60000,
    /* Times the processor's time for a merge, so that a large folder is read less often. */
    PAUSE_FACTOR = 10
};

/* False if the folder is there and cannot be read. */
static bool merge_again(const struct following *following, struct merged *merged)
{
    struct log_paths paths = {0};
    if (access(following->folder, F_OK) == 0 || errno != ENOENT) {
        log_paths_add(&paths, following->folder);
    }
    merge_logs(&paths, following->choice, following->hang_seconds, merged);
    bool is_readable = !paths.is_incomplete;
    log_paths_free(&paths);
    return is_readable;
}

static bool has_live_process(const struct merged *merged)
{
    for (size_t i = 0; i < json_array_size(merged->processes); i++) {
        const json_t *process = json_array_get(merged->processes, i);
        if (field_is(process, "state", state_name(STATE_RUNNING)) ||
            field_is(process, "state", state_name(STATE_WAITING))) {
            return true;
        }
    }
    return false;
}

/* Indices into one merge would mean nothing to the reader of a line. */
static void print_json_line(json_t *finding)
{
    json_t *copy = json_copy(finding);
    json_object_del(copy, "folded");
    json_dumpf(copy, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(copy);
}

static void print_news(struct news *news, const struct merged *merged, bool as_json, bool is_last)
{
    json_t *findings = news_take(news, merged, is_last);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (as_json) {
            print_json_line(json_array_get(findings, i));
        } else {
            print_lone_finding(merged, json_array_get(findings, i));
        }
    }
    json_decref(findings);
}

/* False at once when the reader of a pipe has left, as "head" does. */
static bool pause_for(int64_t busy_ms)
{
    uint64_t wanted = max_u64(busy_ms * PAUSE_FACTOR, SHORTEST_PAUSE_MILLISECONDS);
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, (int)min_u64(wanted, LONGEST_PAUSE_MILLISECONDS)) <= 0;
}

bool follow(const struct following *following, struct merged *merged)
{
    struct news news = {0};
    bool has_begun = false;
    bool was_live = false;
    bool is_well = true;
    message_drop_repeats();
    for (bool is_first = true;; is_first = false) {
        int64_t start = milliseconds_on(CLOCK_PROCESS_CPUTIME_ID);
        bool is_readable = merge_again(following, merged);
        has_begun |= json_array_size(merged->processes) > 0;
        /* One more look covers the moment between two programs, or two names of a log. */
        bool is_live = has_live_process(merged);
        bool is_last = (has_begun || !is_readable) && !is_live && !was_live;
        was_live = is_live;
        if (!has_begun && !is_last) {
            message("waiting for a job to log to %s", following->folder);
        }
        print_news(&news, merged, following->as_json, is_last);
        if (following->metrics != NULL && !is_last) {
            bool is_saved = prometheus_write(merged, following->folder, following->choice.run,
                                             following->metrics);
            is_well = is_saved || !is_first;
        }
        is_well = fflush(stdout) == 0 && is_well &&
                  (is_last || pause_for(milliseconds_on(CLOCK_PROCESS_CPUTIME_ID) - start));
        if (is_last || !is_well) {
            news_free(&news);
            return is_well;
        }
        merged_free(merged);
    }
}
