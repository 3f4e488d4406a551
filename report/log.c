#include "report/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/message.h"
#include "common/options.h"
#include "report/record.h"

enum {
    FOLDER_MODE = 0777,
    FILE_MODE = 0666,
    NAME_ATTEMPTS = 1000,
    MICROSECONDS_PER_SECOND = 1000000
};

static char path[PATH_MAX];
static bool is_usable;

static void fail(const char *action)
{
    message("cannot %s the log %s: %s; findings go to stderr only", action, path, strerror(errno));
    is_usable = false;
}

/* The file is opened for each write: a job may close every descriptor and reuse the numbers. */
void log_append(const char *bytes, size_t size)
{
    if (!is_usable) {
        return;
    }
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0 || !write_quietly(file, bytes, size)) {
        fail("write");
    }
    if (file >= 0) {
        close(file);
    }
}

void log_sync(void)
{
    int file = is_usable ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        fsync(file);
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
    struct timeval now;
    gettimeofday(&now, NULL);

    struct text line = record_begin("process");
    record_add_number(&line, "format", LOG_FORMAT);
    record_add_string(&line, "version", GUARD_VERSION);
    record_add_string(&line, "run", option_from_environment(OPTION_RUN));
    record_add_string(&line, "host", host);
    record_add_number(&line, "pid", getpid());
    record_add_number(&line, "rank", rank);
    record_add_string(&line, "program", program_invocation_short_name);
    record_add_string(&line, "mode", option_from_environment(OPTION_MODE));
    record_add_number(&line, "started", now.tv_sec);
    record_add_number(&line, "started_us", now.tv_sec * MICROSECONDS_PER_SECOND + now.tv_usec);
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
