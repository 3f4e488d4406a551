#include "report/log.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/base/options.h"
#include "report/log/record.h"
#include "report/log/scoreboard.h"

enum {
    ENDING_SIZE = 64
};

static void add_identity(struct text *line, const struct identity *identity)
{
    identity_add_fields(line, identity);
    if (identity->world_size > 1) {
        scoreboards_mark(MARK_SEVERAL_RANKS);
    }
}

uint64_t log_open(const struct identity *identity)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    log_create(host);
    scoreboards_enter(log_path());
    struct timeval now;
    gettimeofday(&now, NULL);
    int64_t started_us = now.tv_sec * MICROSECONDS_PER_SECOND + now.tv_usec;

    struct text line = record_begin("process");
    record_add_number(&line, "format", LOG_FORMAT);
    record_add_string(&line, "version", GUARD_VERSION);
    record_add_string(&line, "run", option_from_environment(OPTION_RUN));
    identity_add_launch(&line);
    record_add_string(&line, "host", host);
    record_add_number(&line, "pid", getpid());
    add_identity(&line, identity);
    if (identity->local_size != IDENTITY_UNKNOWN) {
        record_add_number(&line, "local_size", identity->local_size);
    }
    record_add_string(&line, "program", program_invocation_short_name);
    record_add_string(&line, "mode", option_from_environment(OPTION_MODE));
    record_add_number(&line, "started", now.tv_sec);
    record_add_number(&line, "started_us", started_us);
    identity_add_ancestry(&line);
    record_end_as(&line, LOG_ESSENTIAL);
    return (uint64_t)started_us;
}

void log_rank(const struct identity *identity)
{
    struct text line = record_begin("rank");
    add_identity(&line, identity);
    record_end_as(&line, LOG_ESSENTIAL);
}

void log_count(uint64_t id, uint64_t count)
{
    struct text line = record_begin("count");
    record_add_number(&line, "id", (int64_t)id);
    record_add_number(&line, "count", (int64_t)count);
    record_end_as(&line, LOG_NOTEWORTHY);
}

void log_suppression(const char *rule, uint64_t hits)
{
    struct text line = record_begin("suppression");
    record_add_string(&line, "rule", rule);
    record_add_number(&line, "hits", (int64_t)hits);
    record_end_as(&line, LOG_NOTEWORTHY);
}

void log_coverage(const struct coverage *coverage, bool is_final)
{
    struct text line = record_begin("coverage");
    text_add(&line, ",\"final\":%s", is_final ? "true" : "false");
    record_add_string(&line, "gave_up", given_up_because());
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        record_add_number(&line, coverage_field(counter), (int64_t)coverage->counts[counter]);
    }
    text_add(&line, ",\"unknown_op_names\":[");
    for (size_t i = 0; coverage_unknown_op(i) != NULL; i++) {
        record_add_item(&line, NULL, coverage_unknown_op(i));
    }
    text_add(&line, "]");
    record_end_as(&line, is_final ? LOG_ESSENTIAL : LOG_NOTEWORTHY);
}

/* Built by hand, since printf may not be used in a signal handler. */
void log_ending(const char *how, int status)
{
    char line[ENDING_SIZE];
    char *end = stpcpy(stpcpy(line, "{\"type\":\"ending\",\"how\":\""), how);
    end = stpcpy(end, "\",\"status\":");
    uint8_t code = (uint8_t)status;
    for (int unit = DECIMAL * DECIMAL; unit > 0; unit /= DECIMAL) {
        if (code >= unit || unit == 1) {
            *end++ = (char)('0' + code / unit % DECIMAL);
        }
    }
    stpcpy(end, "}\n");
    log_append_in_haste(line);
    if (log_path() == NULL) {
        scoreboards_mark(MARK_LOST_LOG);
    }
}
