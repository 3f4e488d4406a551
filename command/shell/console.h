/* What the subcommands share in reading their flags and printing. */
#ifndef GUARD_CONSOLE_H
#define GUARD_CONSOLE_H

#include "report/text/render_ops.h"

/*
 * For getopt_long_only's answer to a bad flag, given an option string that starts with a colon.
 * After "-word", getopt_long would not have moved on, and the argument before it would be named.
 */
void complain_of_flag(const char *command, int flag, const char *argument);

/* Returns -1 after saying what is wrong. */
int64_t parse_number(const char *flag, const char *value, int64_t least, int64_t most);

/* Prints a string from a log so that it cannot drive a terminal. */
void print_name(const char *name);

/* As in render_ops.h, the line is left open. */
void print_table_head(const struct op_table *table);
void print_table_op(struct op_table *table, const struct described_op *op);

/* The status, unless the output could not be written. */
int finish_output(int status);

#endif
