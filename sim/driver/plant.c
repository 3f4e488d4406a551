/*
 * A launch is chosen by its name and by its count under that name, so a tool that adds kernels of
 * its own does not move the choice. An element is chosen by its place among the bytes that the
 * launch wrote, with the ranges in order of length, so an allocator's choices do not move it.
 */
#include "sim/driver/plant.h"

#include "sim/driver/memory.h"
#include "sim/shared/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum field {
    FIELD_NAME,
    FIELD_RUN,
    FIELD_OFFSET,
    FIELD_TYPE,
    FIELD_VALUE,
    FIELD_COUNT,
};

static const struct {
    const char *name;
    enum float_type type;
} TYPES[] = {{"fp64", FLOAT_64}, {"fp32", FLOAT_32}, {"fp16", FLOAT_16}, {"bf16", FLOAT_BF16}};

static const struct {
    const char *name;
    double value;
} VALUES[] = {{"nan", NAN}, {"inf", INFINITY}, {"-inf", -INFINITY}};

static struct {
    char *fields[FIELD_COUNT];
    uint64_t run;
    uint64_t offset;
    enum float_type type;
    double value;
} choice;

static const char *order_path;
static uint64_t runs;
static bool is_due;

static bool split_fields(const char *text)
{
    char *rest = sim_duplicate_text(text);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        choice.fields[i] = strsep(&rest, ":");
        if (choice.fields[i] == NULL || *choice.fields[i] == '\0') {
            return false;
        }
    }
    return rest == NULL;
}

static bool read_type(void)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (strcmp(choice.fields[FIELD_TYPE], TYPES[i].name) == 0) {
            choice.type = TYPES[i].type;
            return true;
        }
    }
    return false;
}

static bool read_value(void)
{
    for (size_t i = 0; i < COUNT_OF(VALUES); i++) {
        if (strcmp(choice.fields[FIELD_VALUE], VALUES[i].name) == 0) {
            choice.value = VALUES[i].value;
            return true;
        }
    }
    return false;
}

bool plant_choose(const char *text)
{
    if (text[0] == '/') {
        order_path = sim_duplicate_text(text);
        return true;
    }
    runs = 0;
    if (split_fields(text) && parse_number(choice.fields[FIELD_RUN], &choice.run) &&
        choice.run > 0 && parse_number(choice.fields[FIELD_OFFSET], &choice.offset) &&
        read_type() && read_value()) {
        return true;
    }
    sim_say("SIM_PLANT=%s: expected NAME:RUN:OFFSET:TYPE:VALUE, with a run from 1, a type of "
            "fp64, fp32, fp16 or bf16, and a value of nan, inf or -inf",
            text);
    return false;
}

bool plant_is_chosen(void)
{
    return choice.run > 0 || order_path != NULL;
}

bool plant_is_due(void)
{
    return is_due;
}

static void take_order(void)
{
    FILE *file = order_path != NULL ? fopen(order_path, "re") : NULL;
    if (file == NULL) {
        return;
    }
    char *text = NULL;
    size_t room = 0;
    if (getdelim(&text, &room, '\0', file) <= 0 || !plant_choose(text)) {
        choice.run = 0;
    }
    free(text);
    fclose(file);
    remove(order_path);
}

void plant_before_launch(const char *name)
{
    take_order();
    if (choice.run > 0 && strcmp(name, choice.fields[FIELD_NAME]) == 0) {
        is_due = ++runs == choice.run;
    }
}

bool plant_set_aside(void)
{
    bool was_due = is_due;
    is_due = false;
    return was_due;
}

void plant_take_back(bool was_due)
{
    is_due = was_due;
}

CUresult plant_after_launch(void)
{
    if (!is_due) {
        return CUDA_SUCCESS;
    }
    is_due = false;
    size_t size = float_size(choice.type);
    uint64_t range_length = 0;
    CUdeviceptr address = find_written(choice.offset, size, &range_length);
    void *bytes = address != 0 && address % size == 0 ? memory_resolve(address, size, true) : NULL;
    if (bytes == NULL) {
        sim_say("SIM_PLANT: the chosen launch wrote no aligned %s at offset %" PRIu64,
                choice.fields[FIELD_TYPE], choice.offset);
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    float_store(choice.type, bytes, choice.value);
    sim_say("planted %s at %#llx, in a range of %" PRIu64 " bytes", choice.fields[FIELD_VALUE],
            address, range_length);
    return CUDA_SUCCESS;
}
