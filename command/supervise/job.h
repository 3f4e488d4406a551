/* Runs a command, so that to signals and to a terminal it looks as if it were this process. */
#ifndef GUARD_JOB_H
#define GUARD_JOB_H

/* Becomes the command. If it cannot, it says why and returns the status that a shell would. */
int job_become(char **command);

/* Runs it as a child, and returns its status as wait gives it. */
int job_supervise(char **command);

/* The exit status that stands for that one. It does not return if Ctrl-C ended the job. */
int job_end_like(int wait_status);

#endif
