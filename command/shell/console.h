/* What the subcommands share in printing. */
#ifndef GUARD_CONSOLE_H
#define GUARD_CONSOLE_H

#include <jansson.h>

#include "report/text/render_ops.h"

/* Prints a string from a log so that it cannot drive a terminal. */
void print_name(const char *name);
void print_line(const char *line);

/* Takes over the reference. */
void print_json(json_t *whole);

/* As in render_ops.h, the line is left open. */
void print_table_head(const struct op_table *table);
void print_table_op(struct op_table *table, const struct described_op *op);

/* The status, unless the output could not be written. */
int finish_output(int status);

#endif
