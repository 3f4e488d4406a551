#include "common/system/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NAME_SIZE = 64,
    STAT_SIZE = 1024,
    /* Of /proc/PID/stat, as proc(5) numbers them. */
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_THREADS = 20,
    FIELD_START = 22
};

static _Atomic(void (*)(file_work *, void *)) file_runner;

void hand_file_work_to(void (*runner)(file_work *work, void *data))
{
    file_runner = runner;
}

void with_own_descriptors(file_work *work, void *data)
{
    void (*runner)(file_work *, void *) = file_runner;
    if (runner != NULL) {
        runner(work, data);
    } else {
        work(data);
    }
}

struct reading {
    const char *path;
    char *bytes;
    size_t room;
    ssize_t length;
};

static void read_start(void *data)
{
    struct reading *reading = data;
    int file = open(reading->path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        reading->length = read(file, reading->bytes, reading->room);
        close(file);
    }
}

bool read_small_file(const char *path, char *bytes, size_t size)
{
    struct reading reading = {.path = path, .bytes = bytes, .room = size - 1};
    with_own_descriptors(read_start, &reading);
    bytes[reading.length > 0 ? reading.length : 0] = '\0';
    return reading.length > 0;
}

static const char *stat_field(const char *after_name, int number)
{
    const char *field = after_name;
    for (int passed = FIELD_STATE; passed <= number && *field != '\0'; passed++) {
        field += strcspn(field, " ");
        field += *field == ' ';
    }
    return field;
}

bool process_status_of(pid_t pid, struct process_status *status)
{
    char line[STAT_SIZE];
    struct text path = TEXT_OF_SIZE(NAME_SIZE);
    text_add(&path, "/proc/%d/stat", pid);
    read_small_file(path.bytes, line, sizeof(line));
    const char *after_name = strrchr(line, ')');
    if (after_name == NULL) {
        return false;
    }
    status->parent = (pid_t)strtol(stat_field(after_name, FIELD_PARENT), NULL, DECIMAL);
    status->start_ticks = strtoull(stat_field(after_name, FIELD_START), NULL, DECIMAL);
    status->thread_count = (int)strtol(stat_field(after_name, FIELD_THREADS), NULL, DECIMAL);
    char state = *stat_field(after_name, FIELD_STATE);
    status->is_stopped = state == 'T' || state == 't';
    status->has_main_thread_left = state == 'Z';
    status->is_zombie = status->has_main_thread_left && status->thread_count <= 1;
    return true;
}

void add_pid_space(struct text *text)
{
    char boot[NAME_SIZE];
    struct stat namespace;
    if (read_small_file("/proc/sys/kernel/random/boot_id", boot, sizeof(boot)) &&
        stat("/proc/self/ns/pid", &namespace) == 0) {
        text_add(text, "%.*s/%ju", (int)strcspn(boot, "\n"), boot, (uintmax_t) namespace.st_ino);
    }
}
