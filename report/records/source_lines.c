#include "report/records/source_lines.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/system/system.h"

enum {
    CHUNK_SIZE = 4096,
    FILE_SIZE_LIMIT = 4 << 20
};

#define CUT_MARK "..."

struct reading {
    char path[FRAME_TEXT_SIZE];
    long lines_to_skip;
    struct text line;
};

static time_t begun;

void source_lines_begin(void)
{
    begun = time(NULL);
}

/* Returns whether the line has ended. */
static bool take_byte(struct reading *reading, char byte)
{
    if (reading->lines_to_skip > 0) {
        reading->lines_to_skip -= byte == '\n';
        return false;
    }
    bool has_ended = byte == '\n' || byte == '\r';
    bool is_blank = byte == ' ' || byte == '\t';
    if (!has_ended && (!is_blank || reading->line.length > 0)) {
        text_add(&reading->line, "%c", is_blank ? ' ' : byte);
    }
    return has_ended;
}

static void read_line(void *data)
{
    struct reading *reading = data;
    struct stat status;
    if (stat(reading->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > FILE_SIZE_LIMIT || status.st_mtime > begun) {
        return;
    }
    int file = open(reading->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return;
    }
    char chunk[CHUNK_SIZE];
    bool has_ended = false;
    for (ssize_t length = 0; !has_ended && (length = read(file, chunk, sizeof(chunk))) > 0;) {
        for (ssize_t i = 0; i < length && !has_ended; i++) {
            has_ended = take_byte(reading, chunk[i]);
        }
    }
    close(file);
}

void source_of_frame(const char *frame, char source[SOURCE_SIZE])
{
    struct reading reading = {.line = text_in(source, SOURCE_SIZE)};
    if (frame == NULL || !frame_is_python(frame)) {
        return;
    }
    const char *colon = strrchr(frame, ':');
    snprintf(reading.path, sizeof(reading.path), "%.*s", (int)(colon - frame), frame);
    reading.lines_to_skip = strtol(colon + 1, NULL, DECIMAL) - 1;
    if (reading.lines_to_skip >= 0) {
        with_own_descriptors(read_line, &reading);
    }
    if (reading.line.length == SOURCE_SIZE - 1) {
        memcpy(source + SOURCE_SIZE - sizeof(CUT_MARK), CUT_MARK, sizeof(CUT_MARK));
    }
}
