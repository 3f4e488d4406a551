/* Reads what "guard ctl" has left beside the log. It may hang with the server, as the store may. */
#ifndef GUARD_CONTROL_FILE_H
#define GUARD_CONTROL_FILE_H

#include "common/model/control.h"

/* The line is empty if there is no file. `log` is an absolute path. */
void control_file_read(const char *log, char line[CONTROL_SIZE]);

#endif
