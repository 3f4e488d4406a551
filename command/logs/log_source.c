#include "command/logs/log_source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/logs/unpack.h"
#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "report/log/log_file.h"

#define FIRST_BYTES "{\"type\":\"process\""
#define PART_MARK " (bytes "

enum {
    MARK_LENGTH = sizeof(FIRST_BYTES) - 1,
    HEAD_SIZE = 4 << 10,
    CHUNK_SIZE = 64 << 10,
    SHORT_NAME_SIZE = 64
};

static _Thread_local struct {
    char *path;
    struct unpacked copy;
} last;

bool is_log_name(const char *name)
{
    size_t length = strlen(name) - strlen(packed_suffix_of(name));
    return length >= strlen(LOG_SUFFIX) &&
           strncmp(name + length - strlen(LOG_SUFFIX), LOG_SUFFIX, strlen(LOG_SUFFIX)) == 0;
}

bool is_name_of_new_log(const char *name)
{
    const char *dash = strrchr(name, '-');
    size_t digits = dash != NULL ? strspn(dash + 1, "0123456789") : 0;
    return digits > 0 && dash[1] != '0' && strcmp(dash + 1 + digits, LOG_SUFFIX) == 0;
}

void log_source_forget(void)
{
    if (last.path != NULL && last.copy.file >= 0) {
        close(last.copy.file);
    }
    heap_free(last.path);
    last.path = NULL;
}

static struct log_source open_whole(const char *path)
{
    struct log_source source = {.end = INT64_MAX};
    if (packed_suffix_of(path)[0] == '\0') {
        /* A pipe with a log's name must not hold the report up. */
        source.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        source.is_whole = source.file >= 0;
        if (!source.is_whole) {
            message("cannot read %s: %s", path, strerror(errno));
        }
        return source;
    }
    if (last.path == NULL || strcmp(last.path, path) != 0) {
        log_source_forget();
        last.path = heap_copy_string(path);
        last.copy = unpack(path);
    }
    /* A duplicate would share its position with the copy's other readers. */
    char link[SHORT_NAME_SIZE];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", last.copy.file);
    source.file = open(link, O_RDONLY | O_CLOEXEC);
    source.is_whole = source.file >= 0 && last.copy.is_whole;
    return source;
}

size_t log_path_length(const char *name)
{
    const char *bracket = strrchr(name, '(');
    bool is_part = bracket != NULL && bracket > name && name[strlen(name) - 1] == ')' &&
                   strncmp(bracket - 1, PART_MARK, strlen(PART_MARK)) == 0;
    return is_part ? (size_t)(bracket - 1 - name) : strlen(name);
}

struct log_source log_source_open(const char *name)
{
    char path[PATH_MAX];
    size_t length = log_path_length(name);
    snprintf(path, sizeof(path), "%.*s", (int)length, name);
    struct log_source source = open_whole(path);
    if (name[length] != '\0') {
        char *dash = NULL;
        source.start = strtoll(name + length + strlen(PART_MARK), &dash, DECIMAL);
        source.end = strtoll(dash + 1, NULL, DECIMAL);
    }
    return source;
}

static void add_name(struct log_names *names, const char *path, off_t start, off_t end)
{
    size_t size = strlen(path) + SHORT_NAME_SIZE;
    struct text name = text_in(heap_allocate(size), size);
    text_add(&name, "%s", path);
    if (end > 0) {
        text_add(&name, PART_MARK "%jd-%jd)", (intmax_t)start, (intmax_t)end);
    }
    APPEND(names->all, name.bytes);
}

/* A log may begin in mid-line, behind one that was killed. In a string, its quotes are escaped. */
static void add_parts(struct log_names *names, const char *path, int file)
{
    char chunk[CHUNK_SIZE];
    off_t start = 0;
    off_t offset = 0;
    ssize_t length = 0;
    while ((length = pread(file, chunk, sizeof(chunk), offset)) >= MARK_LENGTH) {
        const char *found = memmem(chunk, (size_t)length, FIRST_BYTES, MARK_LENGTH);
        off_t next = found != NULL ? offset + (found - chunk) : 0;
        if (next > 0) {
            add_name(names, path, start, next);
            start = next;
        }
        offset = found != NULL ? next + 1 : offset + length - MARK_LENGTH + 1;
    }
    add_name(names, path, start, start > 0 ? offset + (length > 0 ? length : 0) : 0);
}

static bool begins_as_log(int file)
{
    char first[MARK_LENGTH];
    return pread(file, first, sizeof(first), 0) == MARK_LENGTH &&
           memcmp(first, FIRST_BYTES, MARK_LENGTH) == 0;
}

bool is_stub_of_log(const char *path)
{
    char head[HEAD_SIZE] = "";
    int file = is_name_of_new_log(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0) {
        return false;
    }
    ssize_t length = pread(file, head, sizeof(head) - 1, 0);
    close(file);
    bool is_all_read = length >= 0 && (size_t)length < sizeof(head) - 1;
    return is_all_read && strchr(head, '\n') == NULL &&
           strncmp(head, FIRST_BYTES, min_u64(length, MARK_LENGTH)) == 0;
}

/* A tool such as jq may have changed the spacing and the order of the first record. */
static bool is_head_of_log(char *head)
{
    head[strcspn(head, "\n")] = '\0';
    return strncmp(head, FIRST_BYTES, MARK_LENGTH) == 0 ||
           (strstr(head, "\"process\"") != NULL && strstr(head, "\"format\"") != NULL &&
            strstr(head, "\"pid\"") != NULL);
}

/* Where that cannot be told, reading the file will say why. */
static bool is_foreign(const char *path)
{
    char head[HEAD_SIZE] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 && !is_name_of_new_log(path)) {
        message("cannot read %s: %s", path, strerror(errno));
        return true;
    }
    if (file < 0) {
        return false;
    }
    bool is_packed = packed_suffix_of(path)[0] != '\0';
    ssize_t length = is_packed ? unpack_head(path, head, sizeof(head) - 1)
                               : pread(file, head, sizeof(head) - 1, 0);
    close(file);
    return (length > 0 || !is_packed) && !is_head_of_log(head);
}

struct log_names log_names_in(const char *path, bool may_be_foreign)
{
    if (may_be_foreign && is_foreign(path)) {
        return (struct log_names){.is_whole = true};
    }
    struct log_source source = open_whole(path);
    struct log_names names = {.is_whole = source.is_whole};
    if (source.file < 0) {
        return names;
    }
    if (begins_as_log(source.file)) {
        add_parts(&names, path, source.file);
    } else {
        add_name(&names, path, 0, 0);
    }
    close(source.file);
    return names;
}

void log_names_free(struct log_names *names)
{
    for (size_t i = 0; i < names->all.count; i++) {
        heap_free(names->all.items[i]);
    }
    heap_free((void *)names->all.items);
}
