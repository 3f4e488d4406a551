/* The subcommands of "guard". Each takes the arguments after its name and returns the status. */
#ifndef GUARD_COMMANDS_H
#define GUARD_COMMANDS_H

enum status {
    STATUS_CLEAN = 0,
    STATUS_ERRORS_FOUND = 1,
    STATUS_PARTED = 1,
    STATUS_NOT_TAKEN = 1,
    STATUS_TROUBLE = 2
};

int command_run(int count, char **arguments);
int command_report(int count, char **arguments);
int command_ctl(int count, char **arguments);
int command_trace(int count, char **arguments);
int command_compare(int count, char **arguments);
int command_path(int count, char **arguments);
int command_doctor(int count, char **arguments);

#endif
