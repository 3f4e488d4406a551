/* A request on its way to one rank. */
#ifndef GUARD_DELIVERY_H
#define GUARD_DELIVERY_H

#include "command/ranks/model.h"
#include "common/model/control.h"

struct delivery {
    struct process *process;
    struct control control;
    char *path; /* of the request; NULL if none was left */
    int error;  /* why it could not be */
    json_t *answer;
    bool has_ended;
    bool shows_life;
};

/* A rank that has ended gets none. */
struct delivery delivery_send(struct process *process, struct control control);

/* Looks into the log. Returns whether an answer may still come. */
bool delivery_is_awaited(struct delivery *delivery);

/* Takes the request away, unless a newer one has its place. */
void delivery_withdraw(const struct delivery *delivery);

void delivery_free(struct delivery *delivery);

#endif
