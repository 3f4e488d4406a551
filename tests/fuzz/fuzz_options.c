/* The input is an environment, one variable a line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/options.h"
#include "common/base/step_list.h"
#include "tests/fuzz/input.h"

enum {
    MAX_VARIABLES = 16
};

static void check_option(enum option_id id)
{
    const struct option_spec *option = &OPTIONS[id];
    const char *value = option_from_environment(id);
    if (value == NULL) {
        assert(option->default_value == NULL);
        return;
    }
    assert(option_accepts(id, value));
    if (option->most != 0) {
        uint32_t number = option_number_from_environment(id);
        assert(option->least <= number && number <= option->most);
        assert(number == strtod(value, NULL));
    }
    if (strchr(option->form, '|') != NULL) {
        assert(option_choice_from_environment(id) >= 0);
    }
}

/* A list has each step that it names, and none beyond the last of them. */
static void check_steps(const char *list)
{
    unsigned long long last = 0;
    for (const char *next = list; (next = strpbrk(next, "0123456789")) != NULL;) {
        char *end = NULL;
        unsigned long long step = strtoull(next, &end, DECIMAL);
        assert(step <= UINT32_MAX && step_list_has(list, (uint32_t)step));
        last = max_u64(last, step);
        next = end;
    }
    bool is_all = strcasecmp(list, "all") == 0;
    assert(last == UINT32_MAX || step_list_has(list, (uint32_t)last + 1) == is_all);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span input = input_of(bytes, size);
    char *variables[MAX_VARIABLES + 1] = {NULL};
    for (size_t i = 0; i < MAX_VARIABLES && input.length > 0; i++) {
        variables[i] = take_string(&input, '\n');
    }
    char **real = environ;
    environ = variables;
    options_warn_of_mistakes();
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        check_option(id);
    }
    if (option_from_environment(OPTION_TRACE) != NULL) {
        check_steps(option_from_environment(OPTION_TRACE));
    }
    environ = real;
    for (size_t i = 0; i < MAX_VARIABLES; i++) {
        free(variables[i]);
    }
    return 0;
}
