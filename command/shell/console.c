#include "command/shell/console.h"

#include <stdio.h>
#include <string.h>

#include "command/commands.h"
#include "common/base/heap.h"
#include "common/base/message.h"

enum {
    TABLE_HEAD_SIZE = 64
};

static struct text text_of_size(size_t size)
{
    return text_in(heap_allocate(size), size);
}

static void print_and_free(struct text text)
{
    fputs(text.bytes, stdout);
    heap_free(text.bytes);
}

void print_name(const char *name)
{
    struct text text = text_of_size(strlen(name) + 1);
    text_add_printable(&text, name);
    print_and_free(text);
}

void print_line(const char *line)
{
    print_name(line);
    putchar('\n');
}

void print_json(json_t *whole)
{
    json_dumpf(whole, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(whole);
}

void print_table_head(const struct op_table *table)
{
    struct text text = text_of_size(TABLE_HEAD_SIZE);
    text_add(&text, "\n%s", table->margin);
    render_table_head(&text);
    print_and_free(text);
}

void print_table_op(struct op_table *table, const struct described_op *op)
{
    struct text text = text_of_size(rendered_op_size(op));
    render_table_op(&text, table, op);
    print_and_free(text);
}

int finish_output(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        message("cannot write the report");
        return STATUS_TROUBLE;
    }
    return status;
}
