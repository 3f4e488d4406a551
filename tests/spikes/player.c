/*
 * Gives recorded steps to the check for spikes, as the scans would. Each line of its input is a
 * scaled loss, the scale, the gradient norm or "-", and the abs max of any number of modules.
 * It prints the step, the count and the module's number or "-" for each warning.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/model/site.h"
#include "reducers/findings/ledger.h"
#include "reducers/values/gauges.h"

enum {
    LINE_SIZE = 1024,
    MODULE_LIMIT = 64,
    MODULE_ELEMENTS = 2
};

static const uint32_t SIGN = 1U << 31;

static struct module modules[MODULE_LIMIT];
static struct op_label label = {.name = "an op"};
static uint64_t op_index;

static struct version version_of(const char *word, uint64_t element_count)
{
    float number = strtof(word, NULL);
    uint32_t bits = 0;
    memcpy(&bits, &number, sizeof(bits));
    return (struct version){
        .dtype = DTYPE_F32,
        .view = view_of_bytes(0, element_count * sizeof(number)),
        .has_result = true,
        .result = {.first_bad = SCAN_NO_INDEX, .abs_max = bits & ~SIGN, .checksum = bits}};
}

static void play_module(const struct module *module, const char *abs_max)
{
    struct version version = version_of(abs_max, MODULE_ELEMENTS);
    struct pending_op pending = {.label = label,
                                 .index = ++op_index,
                                 .outputs = &(struct output){.version = &version, .is_sized = true},
                                 .output_count = 1};
    pending.label.scope = (struct scope){PHASE_FORWARD, .module = module};
    gauges_note_op(&pending);
}

static void play_mark(enum sink sink, const char *number)
{
    struct version version = version_of(number, 1);
    struct input input = {.version = &version, .group = ROOT_OF_TRAINING};
    gauges_note_op(&(struct pending_op){
        .label = label, .reads_into = sink, .inputs = &input, .input_count = 1});
}

static void play_step(char *line)
{
    const char *loss = strsep(&line, " ");
    const char *scale = strsep(&line, " ");
    const char *norm = strsep(&line, " \n");
    label.step++;
    for (size_t i = 0; i < MODULE_LIMIT && line != NULL && *line != '\0'; i++) {
        play_module(&modules[i], strsep(&line, " \n"));
    }
    play_mark(SINK_LOSS, loss);
    if (strcmp(norm, "-") != 0) {
        play_mark(SINK_GRADIENT_NORM, norm);
    }
    gauges_note_loss_scale(strtod(scale, NULL), label.step);
}

int main(void)
{
    label.site = site_create(&(struct frame){.text = "train.py:1 in main"}, 1);
    for (char line[LINE_SIZE]; fgets(line, sizeof(line), stdin) != NULL;) {
        play_step(line);
    }
    gauges_flush();
    for (const struct entry *entry = ledger_first(); entry != NULL; entry = entry->next) {
        const struct module *module = entry->finding->accesses[0].scope.module;
        printf("%u %zu ", entry->finding->step, (size_t)entry->count);
        if (module != NULL) {
            printf("%td\n", module - modules);
        } else {
            puts("-");
        }
    }
    return EXIT_SUCCESS;
}
