#include "report/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/message.h"
#include "common/options.h"
#include "report/record.h"
#include "report/render.h"

enum {
    FOLDER_MODE = 0777,
    FILE_MODE = 0666,
    NAME_ATTEMPTS = 1000
};

static char path[PATH_MAX];
static bool is_usable;
static char line_storage[RENDERED_FINDING_SIZE];

static void fail(const char *action)
{
    message("cannot %s the log %s: %s; findings go to stderr only", action, path, strerror(errno));
    is_usable = false;
}

struct text record_begin(const char *type)
{
    struct text line = TEXT_IN(line_storage);
    text_add(&line, "{\"type\":\"%s\"", type);
    return line;
}

void record_add_string(struct text *line, const char *field, const char *value)
{
    text_add(line, ",\"%s\":", field);
    text_add_json(line, value);
}

void record_add_number(struct text *line, const char *field, int64_t value)
{
    text_add(line, ",\"%s\":%" PRId64, field, value);
}

/* The file is opened for each record: a job may close every descriptor and reuse the numbers. */
void record_end(struct text *line)
{
    text_add(line, "}\n");
    if (!is_usable) {
        return;
    }
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0 || !write_quietly(file, line->bytes, line->length)) {
        fail("write");
    }
    if (file >= 0) {
        close(file);
    }
}

/* Errors show when the file is created. */
static void make_folders(char *folder)
{
    for (char *slash = strchr(folder + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(folder, FOLDER_MODE);
        *slash = '/';
    }
}

/* An absolute path, since the job may change its folder. No earlier log is ever overwritten. */
static void create_file(const char *host)
{
    const char *folder = option_from_environment(OPTION_DIR);
    char here[PATH_MAX] = "";
    bool is_relative = folder[0] != '/' && getcwd(here, sizeof(here)) != NULL;
    int file = -1;
    for (int attempt = 0; file < 0 && attempt < NAME_ATTEMPTS; attempt++) {
        struct text text = TEXT_IN(path);
        text_add(&text, "%s%s%s/%s-%d", here, is_relative ? "/" : "", folder, host, getpid());
        if (attempt > 0) {
            text_add(&text, "-%d", attempt);
        }
        text_add(&text, LOG_SUFFIX);
        make_folders(path);
        file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
        if (file < 0 && errno != EEXIST) {
            break;
        }
    }
    is_usable = file >= 0;
    if (is_usable) {
        close(file);
    } else {
        fail("create");
    }
}

void log_open(int rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    create_file(host);

    struct text line = record_begin("process");
    record_add_number(&line, "format", LOG_FORMAT);
    record_add_string(&line, "version", GUARD_VERSION);
    record_add_string(&line, "run", option_from_environment(OPTION_RUN));
    record_add_string(&line, "host", host);
    record_add_number(&line, "pid", getpid());
    record_add_number(&line, "rank", rank);
    record_add_string(&line, "program", program_invocation_short_name);
    record_add_string(&line, "mode", option_from_environment(OPTION_MODE));
    record_add_number(&line, "started", time(NULL));
    record_end(&line);
}

const char *log_path(void)
{
    return is_usable ? path : NULL;
}

void log_rank(int rank)
{
    struct text line = record_begin("rank");
    record_add_number(&line, "rank", rank);
    record_end(&line);
}

static void add_stack(struct text *line, const char *field, const struct site *site)
{
    text_add(line, ",\"%s\":[", field);
    for (size_t i = 0; site != NULL && i < site->depth; i++) {
        text_add(line, "%s", i > 0 ? "," : "");
        text_add_json(line, site->frames[i].text);
    }
    text_add(line, "]");
}

static void add_access(struct text *line, const struct finding_access *access)
{
    text_add(line, "{\"role\":");
    text_add_json(line, access->role);
    record_add_string(line, "op", access->op);
    record_add_string(line, "stream", access->stream);
    record_add_string(line, "detail", access->detail);
    add_stack(line, "stack", access->site);
    text_add(line, "}");
}

void log_finding(const struct finding *finding, uint64_t id, int rank)
{
    struct text line = record_begin("finding");
    record_add_number(&line, "id", (int64_t)id);
    record_add_string(&line, "check", finding->check);
    record_add_string(&line, "kind", finding->kind);
    record_add_string(&line, "severity", severity_name(finding->severity));
    record_add_number(&line, "rank", rank);
    if (finding->step != 0) {
        record_add_number(&line, "step", finding->step);
    }
    record_add_number(&line, "count", 1);
    record_add_string(&line, "message", finding->message);
    record_add_string(&line, "buffer", finding->buffer);
    add_stack(&line, "buffer_stack", finding->buffer_site);
    record_add_string(&line, "advice", finding->advice);
    text_add(&line, ",\"accesses\":[");
    for (size_t i = 0; i < finding->access_count; i++) {
        text_add(&line, "%s", i > 0 ? "," : "");
        add_access(&line, &finding->accesses[i]);
    }
    text_add(&line, "]");
    record_end(&line);
}

void log_count(uint64_t id, uint64_t count)
{
    struct text line = record_begin("count");
    record_add_number(&line, "id", (int64_t)id);
    record_add_number(&line, "count", (int64_t)count);
    record_end(&line);
}

void log_suppression(const char *rule, uint64_t hits)
{
    struct text line = record_begin("suppression");
    record_add_string(&line, "rule", rule);
    record_add_number(&line, "hits", (int64_t)hits);
    record_end(&line);
}

void log_coverage(const struct coverage *coverage, bool is_final)
{
    struct text line = record_begin("coverage");
    text_add(&line, ",\"final\":%s", is_final ? "true" : "false");
    record_add_string(&line, "gave_up", given_up_because());
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        record_add_number(&line, coverage_field(counter), (int64_t)coverage->counts[counter]);
    }
    record_end(&line);
}
