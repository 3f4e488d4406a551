#include "command/doctor/ranks/trial.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "command/doctor/probes/probes.h"

enum {
    LEAVING_SECONDS = 5
};

static void set_text(struct trial *trial, const char *field, const char *text)
{
    json_object_set_new(trial->state, field, json_from_bytes(text));
}

static void start_rank(struct trial *trial, const char *library, const char *origin)
{
    set_text(trial, "origin", origin);
    trial->is_inquiring = false;
    start_probe(&trial->child, "rank", library, NULL);
}

void trial_begin(struct trial *trial, const struct examination *examination)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    *trial = (struct trial){.examination = examination, .state = json_object()};
    set_text(trial, "host", host);
    if (examination->python == NULL) {
        start_rank(trial, NULL, "there is no Python on PATH");
        return;
    }
    trial->is_inquiring = true;
    start_inquiry(&trial->child, examination->python, "nccl", NULL);
}

static void end_inquiry(struct trial *trial)
{
    const char *python = trial->examination->python;
    const char *failure = import_failure(&trial->child, python);
    if (failure != NULL) {
        set_text(trial, "error", failure);
        return;
    }
    const char *library = phrase("%s", string_field(trial->child.facts, "nccl_path"));
    bool has_torch = has_field(trial->child.facts, "torch");
    child_free(&trial->child);
    if (library[0] != '\0') {
        start_rank(trial, library, NULL);
    } else {
        start_rank(trial, NULL,
                   has_torch ? phrase("the PyTorch of %s loads no " NCCL_LIBRARY, python)
                             : phrase("%s has no PyTorch", python));
    }
}

void trial_poll(struct trial *trial)
{
    if (has_field(trial->state, "error")) {
        return;
    }
    bool is_running = child_poll(&trial->child);
    if (trial->is_inquiring) {
        if (!is_running) {
            end_inquiry(trial);
        }
        return;
    }
    json_object_update(trial->state, trial->child.facts);
    if (!is_running && !has_field(trial->state, "error")) {
        set_text(trial, "error", phrase("its process %s", child_ending(&trial->child)));
    }
}

void trial_give_id(struct trial *trial, const char *id)
{
    if (!trial->has_given_id && !trial->is_inquiring && id[0] != '\0') {
        trial->has_given_id = true;
        send(trial->child.channel, id, strlen(id), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

void trial_end(struct trial *trial, bool all_have_passed)
{
    if (all_have_passed) {
        child_finish(&trial->child, LEAVING_SECONDS);
    }
    child_free(&trial->child);
    json_decref(trial->state);
}
