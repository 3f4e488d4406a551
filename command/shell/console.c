#include "command/shell/console.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "command/commands.h"
#include "common/base/heap.h"
#include "common/base/message.h"

enum {
    DECIMAL = 10,
    TABLE_HEAD_SIZE = 64
};

void complain_of_flag(const char *command, int flag, const char *argument)
{
    message("%s %s; see 'guard %s --help'", argument,
            flag == ':' ? "needs a value" : "is not an option", command);
}

int64_t parse_number(const char *flag, const char *value, int64_t least, int64_t most)
{
    char *end = NULL;
    long long number = strtoll(value, &end, DECIMAL);
    if (end == value || *end != '\0' || number < least || number > most) {
        message("%s takes a number from %" PRId64 " to %" PRId64 ", not '%s'", flag, least, most,
                value);
        return -1;
    }
    return number;
}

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
