/* The input has lines for a finding's kind, op, frame and module, and then a suppression file. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/results/suppressions.h"
#include "tests/fuzz/input.h"

enum {
    KIND,
    OP,
    FRAME,
    MODULE,
    NAME_COUNT
};

static void match(struct suppression *rules, char *const names[NAME_COUNT])
{
    const struct site *site = site_create(&(struct frame){.text = names[FRAME]}, 1);
    struct module module = {.path = names[MODULE], .class_name = names[OP]};
    struct finding finding = {
        .check = "order",
        .kind = names[KIND],
        .accesses = {{.op = names[OP], .site = site, .scope.module = &module}},
        .access_count = 1,
    };
    const struct suppression *rule = suppression_for(rules, &finding);
    assert(rule == NULL || rule->matches(rule->pattern, &finding));
    heap_free((void *)site);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span input = input_of(bytes, size);
    char *names[NAME_COUNT];
    for (size_t i = 0; i < NAME_COUNT; i++) {
        names[i] = take_string(&input, '\n');
    }
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/rules", scratch_folder());
    write_file(path, input);
    struct suppression *rules = suppressions_read(path);
    match(rules, names);
    while (rules != NULL) {
        struct suppression *rule = rules;
        assert(rule->pattern[0] != '\0' && strpbrk(rule->rule, "\r\n") == NULL);
        assert(span_contains(input, rule->pattern));
        rules = rule->next;
        heap_free((void *)rule->rule);
        heap_free(rule);
    }
    for (size_t i = 0; i < NAME_COUNT; i++) {
        free(names[i]);
    }
    return 0;
}
