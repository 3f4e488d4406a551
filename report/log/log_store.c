#include "report/log/log_store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/message.h"
#include "common/base/options.h"
#include "common/base/text.h"
#include "common/results/coverage.h"
#include "report/log/log_rewrite.h"
#include "report/log/scoreboard.h"

#define DRAFT_SUFFIX ".draft"

enum {
    FOLDER_MODE = 0777,
    FILE_MODE = 0666,
    DRAFT_MODE = 0600,
    NAME_ATTEMPTS = 1000,
    /* Linux 5.9 has these, and glibc 2.28 does not name them. */
    SYSTEM_CALL_CLOSE_RANGE = 436,
    CLOSE_RANGE_IN_OWN_TABLE = 1 << 1,
    /* Of a failure, of the limit and of a rewrite. Each is made once. */
    COMPLAINT_LIMIT = 3,
    COMPLAINT_SIZE = 1024,
    STRETCH_LIMIT = 16 << 10,
    MERGED_STRETCH_SIZE = 4 << 10,
    /* Shares of the limit, as divisors. */
    FIRSTS_SHARE = 32,
    ERRORS_SHARE = 16,
    WARNINGS_SHARE = 16,
    NOTES_SHARE = 8,
    PASSING_SHARE = 8,
    ESSENTIAL_SHARE = 32,
    /* Of the passing records, when they are shed. */
    KEPT_SHARE = 8
};

static char path[PATH_MAX];
static _Atomic bool is_usable;
static bool has_own_descriptors;
static int new_file = -1; /* from its making until the first flush */
static uint64_t limit;

/* The sizes and places count these bytes as if they were in the file. */
static char waiting[MEBIBYTE];
static size_t waiting_size;
static uint64_t file_size;

static _Atomic uint64_t passing_size;
static struct stretch stretches[STRETCH_LIMIT]; /* those that hold only passing records */
static size_t stretch_count;
static bool can_shed = true;

static char slot[LOG_SLOT_SIZE];
static uint64_t slot_start;      /* 0: there is no slot yet */
static size_t changed_slot_size; /* the file already has the bytes that follow */

static _Atomic uint64_t open_count;
static _Atomic uint64_t byte_count;

static char complaints[COMPLAINT_LIMIT][COMPLAINT_SIZE];
static _Atomic size_t complaint_count;

PRINTF_LIKE(1) static void complain(const char *format, ...)
{
    if (complaint_count < COMPLAINT_LIMIT) {
        struct text text = TEXT_IN(complaints[complaint_count]);
        va_list arguments;
        va_start(arguments, format);
        text_add_list(&text, format, arguments);
        va_end(arguments);
        complaint_count++;
    }
}

const char *store_take_complaint(void)
{
    static size_t taken;
    return taken < complaint_count ? complaints[taken++] : NULL;
}

static void fail(const char *action)
{
    complain("cannot %s the log %s: %s; findings go to stderr only", action, path, strerror(errno));
    is_usable = false;
    scoreboards_mark(MARK_LOST_LOG);
}

void store_leave_jobs_descriptors(void)
{
    has_own_descriptors =
        syscall(SYSTEM_CALL_CLOSE_RANGE, 0, UINT_MAX, CLOSE_RANGE_IN_OWN_TABLE) == 0;
}

/* A job that has closed its stdout or stderr may still print, which must not land in the log. */
static int open_file(const char *name, int flags, mode_t mode)
{
    open_count++;
    int file = open(name, flags | O_CLOEXEC, mode);
    if (file < 0 || file > STDERR_FILENO || has_own_descriptors) {
        return file;
    }
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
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
void store_create(const char *host)
{
    const char *folder = option_from_environment(OPTION_DIR);
    char here[PATH_MAX] = "";
    bool is_relative = folder[0] != '/' && getcwd(here, sizeof(here)) != NULL;
    limit = (uint64_t)option_number_from_environment(OPTION_LOG_LIMIT) * MEBIBYTE;
    for (int attempt = 0; new_file < 0 && attempt < NAME_ATTEMPTS; attempt++) {
        struct text text = TEXT_IN(path);
        text_add(&text, "%s%s%s/%s-%d", here, is_relative ? "/" : "", folder, host, getpid());
        if (attempt > 0) {
            text_add(&text, "-%d", attempt);
        }
        text_add(&text, LOG_SUFFIX);
        make_folders(path);
        new_file = open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, FILE_MODE);
        if (new_file < 0 && errno != EEXIST) {
            break;
        }
    }
    is_usable = new_file >= 0;
    if (!is_usable) {
        fail("create");
    }
}

const char *store_path(void)
{
    return is_usable ? path : NULL;
}

struct log_cost store_cost(void)
{
    return (struct log_cost){.opens = open_count, .bytes = byte_count, .passing = passing_size};
}

/* A file that someone else has cut no longer has the slot where it was. */
static bool rewrite_slot(int file)
{
    struct stat status;
    if (changed_slot_size == 0 || fstat(file, &status) != 0 ||
        (uint64_t)status.st_size < file_size) {
        return true;
    }
    int flags_without_appending = 0;
    return fcntl(file, F_SETFL, flags_without_appending) == 0 &&
           lseek(file, (off_t)slot_start, SEEK_SET) >= 0 &&
           write_quietly(file, slot, changed_slot_size);
}

/* It takes the place of the last byte, since there may be no room for another. */
static void mark_as_cut(void)
{
    int file = open_file(path, O_WRONLY, 0);
    if (file < 0) {
        return;
    }
    if (lseek(file, -1, SEEK_END) >= 0) {
        write_quietly(file, &(char){LOG_CUT_MARK}, 1);
    }
    close(file);
}

/* The file is not kept open: a file server is sure to get the bytes only when it is closed. */
static void flush_with(const char *last, size_t last_size)
{
    int file = new_file >= 0 ? new_file : open_file(path, O_WRONLY | O_APPEND, 0);
    bool is_written = file >= 0 && write_quietly(file, waiting, waiting_size) &&
                      write_quietly(file, last, last_size) && rewrite_slot(file);
    if (!is_written) {
        fail("write");
    }
    /* A file server tells of a full disk only now. */
    if (file >= 0 && close(file) != 0 && is_written) {
        fail("write");
    }
    if (!is_usable) {
        mark_as_cut();
    }
    new_file = -1;
    waiting_size = 0;
    changed_slot_size = 0;
}

void store_flush(void)
{
    if (is_usable && waiting_size + changed_slot_size > 0) {
        flush_with("", 0);
    }
}

static bool has_room(size_t size, enum log_class class)
{
    uint64_t lasting = file_size - passing_size + size;
    uint64_t for_firsts = limit - limit / PASSING_SHARE - limit / ESSENTIAL_SHARE;
    uint64_t for_errors = for_firsts - limit / FIRSTS_SHARE;
    uint64_t for_warnings = for_errors - limit / ERRORS_SHARE;
    uint64_t for_notes = for_warnings - limit / WARNINGS_SHARE;
    switch (class) {
    case LOG_ORDINARY:
        return lasting <= for_notes - limit / NOTES_SHARE;
    case LOG_NOTEWORTHY:
        return lasting <= for_notes;
    case LOG_WARNING:
        return lasting <= for_warnings;
    case LOG_ERROR:
        return lasting <= for_errors;
    case LOG_FIRST_OF_KIND:
        return lasting <= for_firsts;
    case LOG_PASSING:
        return passing_size + size <= limit / PASSING_SHARE;
    default:
        return true;
    }
}

static void say_once_that_limit_is_near(void)
{
    static bool has_said;
    if (!has_said) {
        has_said = true;
        complain(
            "the log is near GUARD_LOG_LIMIT, %u MiB; from here on it takes little but findings",
            (unsigned)(limit / MEBIBYTE));
    }
}

void store_count_as_dropped(const char *bytes, size_t size)
{
    int64_t lines = 0;
    for (size_t i = 0; i < size; i++) {
        lines += bytes[i] == '\n';
    }
    coverage_add(MISSED_RECORDS, lines);
}

/* With no place to note them, they count as lasting. */
static void note_passing(size_t size)
{
    struct stretch *last = stretch_count > 0 ? &stretches[stretch_count - 1] : NULL;
    if (last != NULL && last->start + last->size == file_size && last->size < MERGED_STRETCH_SIZE) {
        last->size += size;
    } else if (stretch_count < STRETCH_LIMIT) {
        stretches[stretch_count++] = (struct stretch){file_size, size};
    } else {
        return;
    }
    passing_size += size;
}

bool store_append(const char *bytes, size_t size, enum log_class class)
{
    if (!is_usable) {
        return true;
    }
    if (!has_room(size, class)) {
        say_once_that_limit_is_near();
        store_count_as_dropped(bytes, size);
        return false;
    }
    if (class == LOG_PASSING) {
        note_passing(size);
    }
    file_size += size;
    byte_count += size;
    if (size <= sizeof(waiting) - waiting_size) {
        memcpy(waiting + waiting_size, bytes, size);
        waiting_size += size;
    } else {
        flush_with(bytes, size);
    }
    return true;
}

/* Much of the slot is padding, which is not written again. */
void store_fill_slot(const char bytes[LOG_SLOT_SIZE])
{
    if (slot_start == 0) {
        uint64_t start = file_size;
        slot_start = store_append(bytes, LOG_SLOT_SIZE, LOG_ORDINARY) ? start : 0;
    } else {
        size_t size = LOG_SLOT_SIZE;
        while (size > changed_slot_size && bytes[size - 1] == slot[size - 1]) {
            size--;
        }
        byte_count += size - changed_slot_size;
        changed_slot_size = size;
    }
    memcpy(slot, bytes, sizeof(slot));
}

void store_append_line(const char *line)
{
    store_append(line, strlen(line), LOG_ESSENTIAL);
    store_flush();
}

/* The copy takes the log's name in one step, so a reader or a kill finds one of the two whole. */
static bool rewrite_without_oldest(size_t shed_count)
{
    char draft[sizeof(path) + sizeof(DRAFT_SUFFIX)];
    snprintf(draft, sizeof(draft), "%s" DRAFT_SUFFIX, path);
    int from = open_file(path, O_RDONLY, 0);
    int to = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, DRAFT_MODE);
    bool is_done = from >= 0 && to >= 0 && copy_without(from, to, file_size, stretches, shed_count);
    if (from >= 0) {
        close(from);
    }
    if (to >= 0) {
        is_done = close(to) == 0 && is_done && rename(draft, path) == 0;
    }
    if (to >= 0 && !is_done) {
        unlink(draft);
    }
    return is_done;
}

/* So many pile up that the copy is smaller than what it leaves out. */
static bool is_due_to_shed(void)
{
    uint64_t allowed = max_u64(MEBIBYTE, 2 * (file_size - passing_size));
    bool are_many = passing_size > min_u64(allowed, limit / PASSING_SHARE / 2);
    return is_usable && can_shed && (are_many || stretch_count > STRETCH_LIMIT / 2);
}

bool store_shed_old_records(void)
{
    if (!is_due_to_shed()) {
        return false;
    }
    store_flush();
    size_t shed_count = 0;
    uint64_t shed_size = 0;
    while (shed_size < passing_size - passing_size / KEPT_SHARE) {
        shed_size += stretches[shed_count++].size;
    }
    can_shed = is_usable && rewrite_without_oldest(shed_count);
    if (!can_shed) {
        if (is_usable) {
            complain("cannot rewrite the log %s, so it will grow to its limit", path);
        }
        return false;
    }
    for (size_t i = shed_count; i-- > 0;) {
        slot_start -= stretches[i].start < slot_start ? stretches[i].size : 0;
    }
    stretch_count -= shed_count;
    for (size_t i = 0; i < stretch_count; i++) {
        stretches[i] = stretches[i + shed_count];
        stretches[i].start -= shed_size;
    }
    passing_size -= shed_size;
    file_size -= shed_size;
    byte_count += file_size;
    return true;
}

void store_sync(void)
{
    store_flush();
    int file = is_usable ? open_file(path, O_WRONLY, 0) : -1;
    if (file >= 0) {
        fsync(file);
        close(file);
    }
}
