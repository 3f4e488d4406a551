#include "command/html/step_records.h"

#include "command/logs/records.h"
#include "common/base/heap.h"
#include "common/containers/table.h"

struct item_reading {
    struct table series_by_id;
    json_t *series; /* holds them */
    const char *field;
    item_visitor *visit;
    void *context;
};

uint32_t step_field(const json_t *object, const char *field)
{
    json_int_t step = number_field(object, field);
    return step >= 0 && step <= UINT32_MAX ? (uint32_t)step : 0;
}

static struct step_marks marks_from(const json_t *object)
{
    return (struct step_marks){step_field(object, "steps"), step_field(object, "first"),
                               step_field(object, "last")};
}

static struct stretch stretch_from(const json_t *record)
{
    uint32_t first = step_field(record, "first");
    return (struct stretch){
        .first = first,
        .last = (uint32_t)max_u64(first, step_field(record, "last")),
        .is_scanned = number_field(record, "outputs") > 0,
        .bad = marks_from(json_object_get(record, "bad")),
        .skipped = marks_from(json_object_get(record, "skipped")),
        .spiked = marks_from(json_object_get(record, "spiked")),
    };
}

static bool is_quiet(const struct stretch *stretch)
{
    return stretch->is_scanned && stretch->bad.count == 0 && stretch->skipped.count == 0 &&
           stretch->spiked.count == 0;
}

static void add_stretch(void *context, json_t *record)
{
    struct stretches *stretches = context;
    struct stretch stretch = stretch_from(record);
    stretches->last_step = (uint32_t)max_u64(stretches->last_step, stretch.last);
    struct stretch *previous =
        stretches->all.count > 0 ? &stretches->all.items[stretches->all.count - 1] : NULL;
    if (previous != NULL && is_quiet(previous) && is_quiet(&stretch) &&
        (uint64_t)previous->last + 1 == stretch.first) {
        previous->last = stretch.last;
        return;
    }
    APPEND(stretches->all, stretch);
}

struct stretches read_stretches(const char *path, const json_t *process)
{
    struct stretches stretches = {0};
    read_records(path, (struct record_reader){.visit = add_stretch,
                                              .only_type = "step",
                                              .context = &stretches,
                                              .unwanted_end = ",\"peaks\":"});
    uint32_t issued = step_field(json_object_get(process, "last_seen"), "step");
    stretches.last_step = (uint32_t)max_u64(stretches.last_step, issued);
    return stretches;
}

static void add_series(void *context, json_t *record)
{
    struct item_reading *reading = context;
    table_put(&reading->series_by_id, (uint64_t)number_field(record, "id"), record);
    json_array_append(reading->series, record);
}

static void visit_items(void *context, json_t *record)
{
    const struct item_reading *reading = context;
    const json_t *items = json_object_get(record, reading->field);
    struct stretch stretch = stretch_from(record);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        json_int_t id = json_is_array(item) ? number_at(item, 0) : number_field(item, "series");
        json_t *series = table_get(&reading->series_by_id, (uint64_t)id);
        if (series != NULL) {
            reading->visit(reading->context, stretch, series, item);
        }
    }
}

/* Series come first, since an interim record may use one that stands later in the log. */
void read_series_items(const char *path, const char *field, item_visitor *visit, void *context)
{
    struct item_reading reading = {
        .series = json_array(), .field = field, .visit = visit, .context = context};
    read_records(path, (struct record_reader){
                           .visit = add_series, .only_type = "series", .context = &reading});
    read_records(path, (struct record_reader){
                           .visit = visit_items, .only_type = "step", .context = &reading});
    heap_free(reading.series_by_id.slots);
    json_decref(reading.series);
}
