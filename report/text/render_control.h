/* A process's answer to "guard ctl", in the words that both of them print. */
#ifndef GUARD_RENDER_CONTROL_H
#define GUARD_RENDER_CONTROL_H

#include "common/model/control.h"
#include "common/model/step_window.h"

/* "every op is scanned in steps 10-12" */
void render_control(struct text *text, const char *answer, bool is_full, bool is_traced,
                    struct step_span span);

#endif
