#include "command/merge/read_weights.h"

enum {
    LAYOUT_LIMIT = 64 /* more than the library writes */
};

enum column {
    COLUMN_UPDATE,
    COLUMN_STEP,
    COLUMN_ALL_REDUCES,
    COLUMN_REDUCED_IN,
    COLUMN_AVERAGINGS,
    COLUMN_DIGEST
};

static void read_sample(struct weights *weights, const json_t *row)
{
    struct weight_sample sample = {
        .update = (uint32_t)number_at(row, COLUMN_UPDATE),
        .step = (uint32_t)number_at(row, COLUMN_STEP),
        .all_reduces = (uint32_t)number_at(row, COLUMN_ALL_REDUCES),
        .reduced_in = (uint32_t)number_at(row, COLUMN_REDUCED_IN),
        .averagings = (uint32_t)number_at(row, COLUMN_AVERAGINGS),
        .digest = (uint32_t)number_at(row, COLUMN_DIGEST),
    };
    size_t count = weights->samples.count;
    if (count == 0 || weights->samples.items[count - 1].update < sample.update) {
        APPEND(weights->samples, sample);
    }
}

void read_weights_record(struct process *process, const json_t *record)
{
    uint64_t layout = strtoull(string_field(record, "layout"), NULL, HEXADECIMAL);
    if (weights_with_layout(process, layout) == NULL && process->weights.count < LAYOUT_LIMIT) {
        APPEND(process->weights, (struct weights){
                                     .layout = layout,
                                     .elements = (uint64_t)number_field(record, "elements"),
                                     .broadcast_in = (uint32_t)number_field(record, "broadcast_in"),
                                 });
    }
    struct weights *weights = weights_with_layout(process, layout);
    const json_t *rows = json_object_get(record, "rows");
    for (size_t i = 0; weights != NULL && i < json_array_size(rows); i++) {
        read_sample(weights, json_array_get(rows, i));
    }
}
