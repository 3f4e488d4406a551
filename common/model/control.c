#include "common/model/control.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void control_write(struct text *line, const struct control *control)
{
    text_add(line, "to=%" PRIu64 " id=%" PRIu64 " full=%d trace=%d first=%u steps=%u\n",
             control->addressee, control->id, control->wants_full, control->wants_trace,
             control->first_step, control->steps);
}

static uint64_t number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found != NULL ? strtoull(found + strlen(label), NULL, DECIMAL) : 0;
}

/* Writing it out again shows whatever is missing, out of range or left over. */
bool control_read(const char *line, struct control *control)
{
    *control = (struct control){
        .addressee = number_after(line, "to="),
        .id = number_after(line, "id="),
        .wants_full = number_after(line, "full=") != 0,
        .wants_trace = number_after(line, "trace=") != 0,
        .first_step = (uint32_t)number_after(line, "first="),
        .steps = (uint32_t)number_after(line, "steps="),
    };
    struct text again = TEXT_OF_SIZE(CONTROL_SIZE);
    control_write(&again, control);
    return strcmp(line, again.bytes) == 0;
}
