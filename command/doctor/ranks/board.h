/* A folder in which ranks post notes for each other. A note is a JSON object, replaced whole. */
#ifndef GUARD_DOCTOR_BOARD_H
#define GUARD_DOCTOR_BOARD_H

#include "command/doctor/probes/results.h"

/* The note of whichever rank leads. The others are numbered by rank. */
enum {
    LEAD_NOTE = -1
};

/* Makes the folder if need be. On failure errno says why. */
bool board_post_note(const char *board, int note, const char *token, const json_t *content);

/* To be called before a round of reading. */
void board_refresh(const char *board);

/* NULL if there is none. */
json_t *board_read(const char *board, int note);

/* The last note takes the folder with it. */
void board_take_down(const char *board, int note);

#endif
