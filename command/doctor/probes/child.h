/*
 * Whatever may crash or hang runs in a child process. A child tells facts as JSON objects on marked
 * lines, each as soon as it knows it, so that its last "stage" says where it stopped.
 */
#ifndef GUARD_DOCTOR_CHILD_H
#define GUARD_DOCTOR_CHILD_H

#include <sys/types.h>

#include "command/doctor/probes/results.h"

/* inquiry.py has this too. */
#define FACT_MARK "guard-doctor-fact "

enum child_state {
    CHILD_RUNNING,
    CHILD_ENDED,
    CHILD_STOPPED, /* by the doctor */
    CHILD_NOT_STARTED
};

struct child {
    enum child_state state;
    int status;  /* waitpid's, or errno if it did not start */
    int seconds; /* that it was given to finish */
    pid_t pid;
    int channel; /* its standard input, output and error */
    json_t *facts;
    char *output; /* the rest of what it printed; only the end, if that was very much */
    size_t output_length;
    size_t line_start;
};

double seconds_now(void);
void pause_briefly(void);

/* From here on SIGINT, SIGTERM and SIGHUP only end waits, so that the doctor can tidy up. */
void catch_interruptions(void);
int interrupting_signal(void);

/* Both lists end with NULL. A setting is NAME=VALUE, or NAME to unset; there need be none. */
void child_start(struct child *child, const char *const *command, const char *const *settings);

/* Takes in what it has printed, and says whether it still runs. */
bool child_poll(struct child *child);

/* Waits for its end, and stops it at the time limit. Says whether its status was 0. */
bool child_finish(struct child *child, int seconds);

/* Stops it if need be. */
void child_free(struct child *child);

/* How it ended, as in "crashed (Segmentation fault)", with the last line that it printed. */
const char *child_ending(const struct child *child);

/* The first line of its output that holds the word, or NULL. */
const char *child_line_with(const struct child *child, const char *word);

/* For the child's side: takes json_pack's arguments. */
void tell_facts(const char *format, ...);

#endif
