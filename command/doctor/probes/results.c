#include "command/doctor/probes/results.h"

#include <stdio.h>
#include <string.h>

#include "command/commands.h"
#include "command/shell/console.h"
#include "common/base/text.h"
#include "common/containers/array.h"

enum {
    PHRASE_SIZE = 8192,
    RESULT_WIDTH = 11,
    CHECK_WIDTH = 14,
    LONGEST_ESCAPE = sizeof("\\ufffd")
};

static const char *const RESULT_NAMES[RESULT_COUNT] = {"ok", "unchecked", "warning", "problem"};

static ARRAY_OF(char *) phrases; /* so that a leak checker sees them held */

static json_t *records; /* NULL unless JSON was asked for */
static const char *current_check;
static bool has_result;
static int totals[RESULT_COUNT];

static const char *phrase_from_list(const char *format, va_list arguments)
{
    struct text text = TEXT_OF_SIZE(PHRASE_SIZE);
    text_add_list(&text, format, arguments);
    return APPEND(phrases, heap_copy_string(text.bytes));
}

const char *phrase(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *result = phrase_from_list(format, arguments);
    va_end(arguments);
    return result;
}

const char *listed(const char *list, const char *item)
{
    return phrase("%s%s%s", list, list[0] != '\0' ? ", " : "", item);
}

json_t *json_from_bytes(const char *bytes)
{
    size_t size = LONGEST_ESCAPE * ((bytes != NULL ? strlen(bytes) : 0) + 1);
    struct text quoted = text_in(heap_allocate(size), size);
    text_add_json(&quoted, bytes);
    json_t *value = json_loads(quoted.bytes, JSON_DECODE_ANY, NULL);
    heap_free(quoted.bytes);
    return value != NULL ? value : json_null();
}

void results_begin(bool as_json)
{
    records = as_json ? json_array() : NULL;
}

void begin_check(const char *name)
{
    current_check = name;
    has_result = false;
}

bool check_has_result(void)
{
    return has_result;
}

void add_result(enum result result, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *found = phrase_from_list(format, arguments);
    va_end(arguments);
    totals[result]++;
    has_result = true;
    if (records != NULL) {
        json_array_append_new(records,
                              json_pack("{s:s,s:s,s:o,s:o}", "check", current_check, "result",
                                        RESULT_NAMES[result], "found", json_from_bytes(found),
                                        "fix", json_from_bytes(fix)));
        return;
    }
    printf("%-*s%-*s", RESULT_WIDTH, RESULT_NAMES[result], CHECK_WIDTH, current_check);
    print_name(found);
    if (fix != NULL) {
        printf("\n%*sfix: ", RESULT_WIDTH + CHECK_WIDTH, "");
        print_name(fix);
    }
    putchar('\n');
    fflush(stdout);
}

void set_result_ranks(json_t *ranks)
{
    if (records != NULL) {
        json_object_set(json_array_get(records, json_array_size(records) - 1), "ranks", ranks);
    }
}

int results_end(void)
{
    int problems = totals[RESULT_PROBLEM];
    int warnings = totals[RESULT_WARNING];
    if (records != NULL) {
        print_json(json_pack("{s:o}", "checks", records));
    } else {
        printf("%d problem%s, %d warning%s, %d unchecked\n", problems, problems == 1 ? "" : "s",
               warnings, warnings == 1 ? "" : "s", totals[RESULT_UNCHECKED]);
    }
    return finish_output(problems > 0 ? STATUS_ERRORS_FOUND : STATUS_CLEAN);
}
