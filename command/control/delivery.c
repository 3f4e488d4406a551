#include "command/control/delivery.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/logs/records.h"
#include "command/ranks/liveness.h"
#include "command/shell/save_file.h"
#include "common/system/system.h"

enum {
    /* Whatever the umask, since the job may be another user's. */
    READ_BY_ALL = S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH
};

struct delivery delivery_send(struct process *process, struct control control)
{
    control.addressee = (uint64_t)process->started;
    struct delivery delivery = {.process = process,
                                .control = control,
                                .has_ended = !may_be_running(process),
                                .shows_life = is_alive(process)};
    if (delivery.has_ended) {
        return delivery;
    }
    /* The rank looks beside the log itself, and not beside a link to it. */
    char log[PATH_MAX];
    struct text path = TEXT_OF_SIZE(PATH_MAX);
    text_add(&path, "%s" CONTROL_SUFFIX, realpath(process->path, log) ? log : process->path);
    struct text line = TEXT_OF_SIZE(CONTROL_SIZE);
    control_write(&line, &control);
    if (replace_file(path.bytes, READ_BY_ALL, line.bytes, line.length)) {
        delivery.path = heap_copy_string(path.bytes);
    } else {
        delivery.error = errno;
    }
    return delivery;
}

static void note_record(void *context, json_t *record)
{
    struct delivery *delivery = context;
    uint64_t id = strtoull(string_field(record, "id"), NULL, HEXADECIMAL);
    if (delivery->answer == NULL && id == delivery->control.id) {
        delivery->answer = json_incref(record);
    }
}

bool delivery_is_awaited(struct delivery *delivery)
{
    if (delivery->path == NULL || delivery->answer != NULL || delivery->has_ended) {
        return false;
    }
    /* First, or a rank that answers and ends meanwhile would seem not to have answered. */
    delivery->has_ended = is_known_to_be_gone(delivery->process);
    if (take_sign_of_life(delivery->process)) {
        delivery->shows_life = true;
        struct record_reader reader = {
            .visit = note_record, .only_type = "control", .context = delivery};
        read_records(delivery->process->path, reader);
    }
    return delivery->answer == NULL && !delivery->has_ended;
}

void delivery_withdraw(const struct delivery *delivery)
{
    char line[CONTROL_SIZE];
    struct control found;
    if (delivery->path != NULL && read_small_file(delivery->path, line, sizeof(line)) &&
        control_read(line, &found) && found.id == delivery->control.id) {
        unlink(delivery->path);
    }
}

void delivery_free(struct delivery *delivery)
{
    heap_free(delivery->path);
    json_decref(delivery->answer);
}
