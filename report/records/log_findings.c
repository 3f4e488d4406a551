#include "report/records/log_findings.h"

#include <float.h>
#include <inttypes.h>

#include "common/base/heap.h"
#include "report/log/record.h"

static void add_stack(struct text *line, const char *field, const struct site *site)
{
    text_add(line, ",\"%s\":[", field);
    for (size_t i = 0; site != NULL && i < site->depth; i++) {
        record_add_item(line, NULL, site->frames[i].text);
    }
    text_add(line, "]");
}

void record_add_scope(struct text *line, const struct scope *scope)
{
    record_add_string(line, "phase", phase_name(scope->phase));
    record_add_string(line, "module", module_path_of(scope));
    record_add_string(line, "class", module_class_of(scope));
    record_add_string(line, "node", scope->node);
    record_add_string(line, "operator", scope->operator_name);
    record_add_string(line, "region", scope->region.name);
    if (scope->has_forward_site) {
        text_add(line, ",\"forward_site\":true");
    }
}

static void add_numbers(struct text *line, const char *field, const uint64_t *numbers, size_t count)
{
    text_add(line, ",\"%s\":", field);
    text_add_index(line, numbers, count);
}

static void add_tensor(struct text *line, const struct tensor_summary *tensor)
{
    bool is_scanned = tensor->extent != EXTENT_UNSCANNED;
    record_add_item(line, "role", role_name(tensor->role));
    record_add_string(line, "extent", extent_name(tensor->extent));
    record_add_string(line, "dtype", float_format_of(tensor->dtype)->name);
    record_add_number(line, "elements", (int64_t)tensor->element_count);
    if (tensor->shape.is_known) {
        add_numbers(line, "shape", tensor->shape.sizes, tensor->shape.rank);
    }
    if (is_scanned && tensor->has_finite) {
        record_add_real(line, "abs_min", tensor->abs_min);
        record_add_real(line, "abs_max", tensor->abs_max);
    } else {
        text_add(line, ",\"abs_min\":null,\"abs_max\":null");
    }
    record_add_number(line, "nan", (int64_t)tensor->nan_count);
    record_add_number(line, "inf", (int64_t)tensor->inf_count);
    if (is_scanned && tensor->role == ROLE_OUTPUT) {
        text_add(line, ",\"checksum\":\"%016" PRIx64 "\"", tensor->checksum);
    }
    text_add(line, "}");
}

static void add_place(struct text *line, const struct described_op *op)
{
    record_add_number(line, "step", op->step);
    record_add_string(line, "line", op->line);
    record_add_scope(line, &op->scope);
}

/* All but its name. */
static void add_op(struct text *line, const struct described_op *op)
{
    record_add_number(line, "index", (int64_t)op->index);
    record_add_string(line, "stream", op->stream);
    add_place(line, op);
    text_add(line, ",\"tensors\":[");
    for (size_t i = 0; i < op->tensor_count; i++) {
        add_tensor(line, &op->tensors[i]);
    }
    text_add(line, "]");
    if (op->omitted_tensors != 0) {
        record_add_number(line, "omitted_tensors", (int64_t)op->omitted_tensors);
    }
}

void log_op(const struct described_op *op)
{
    struct text line = record_begin("op");
    record_add_string(&line, "op", op->name);
    add_op(&line, op);
    record_end_in_batch(&line);
}

static void add_accesses(struct text *line, const struct finding *finding)
{
    text_add(line, ",\"accesses\":[");
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        record_add_item(line, "role", access->role);
        record_add_string(line, "op", access->op);
        record_add_string(line, "stream", access->stream);
        record_add_string(line, "detail", access->detail);
        record_add_scope(line, &access->scope);
        add_stack(line, "stack", access->site);
        text_add(line, "}");
    }
    text_add(line, "]");
}

static void add_element(struct text *line, const struct described_finding *described)
{
    const struct finding_element *element = &described->finding->element;
    text_add(line, ",\"element\":{\"offset\":%" PRIu64, element->offset);
    if (element->shape.is_known) {
        add_numbers(line, "shape", element->shape.sizes, element->shape.rank);
        add_numbers(line, "index", described->element_index, element->shape.rank);
    }
    text_add(line, "}");
}

static void add_ops(struct text *line, const char *field, const struct described_op *ops,
                    size_t count, void (*add_fields)(struct text *, const struct described_op *))
{
    text_add(line, ",\"%s\":[", field);
    for (size_t i = 0; i < count; i++) {
        record_add_item(line, "op", ops[i].name);
        add_fields(line, &ops[i]);
        text_add(line, "}");
    }
    text_add(line, "]");
}

static void add_jump(struct text *line, const char *field, struct jump jump, bool has_low)
{
    if (jump.has_jumped) {
        text_add(line, ",\"%s\":{\"value\":", field);
        record_add_rounded(line, jump.value, DBL_DECIMAL_DIG);
        if (has_low) {
            record_add_real(line, "low", jump.low);
        }
        record_add_real(line, "high", jump.high);
        text_add(line, "}");
    }
}

static void add_spike(struct text *line, const struct spike_evidence *spike)
{
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        add_jump(line, gauge_field(gauge), spike->gauges[gauge], true);
    }
    add_jump(line, "abs_max", spike->abs_max, false);
}

static void add_indices(struct text *line, const char *field, const struct index_list *list)
{
    if (list->count > 0) {
        add_numbers(line, field, list->items, list->count);
    }
    if (list->count > 0 && list->may_have_more) {
        text_add(line, ",\"more_%s\":true", field);
    }
}

static void add_if_known(struct text *line, const char *field, const char *value)
{
    if (value != NULL && value[0] != '\0') {
        record_add_string(line, field, value);
    }
}

static void add_terms(struct text *line, const struct described_finding *described)
{
    const struct finding_terms *terms = &described->finding->terms;
    add_indices(line, "samples", &terms->samples);
    add_indices(line, "tokens", &terms->tokens);
    if (terms->assumes_batch_first) {
        text_add(line, ",\"assumes_batch_first\":true");
    }
    if (terms->micro_batch != 0) {
        record_add_number(line, "micro_batch", terms->micro_batch);
    }
    add_if_known(line, "parameter", terms->parameter);
    add_indices(line, "rows", &terms->rows);
    add_if_known(line, "arithmetic", terms->arithmetic);
    add_if_known(line, "source", described->source);
    add_if_known(line, "source_in_script", described->source_in_script);
    if (terms->time_ms != 0) {
        text_add(line, ",\"time\":%" PRId64 ".%03" PRId64, terms->time_ms / MILLISECONDS_PER_SECOND,
                 terms->time_ms % MILLISECONDS_PER_SECOND);
    }
}

static void add_indexed_place(struct text *line, const struct described_op *op)
{
    record_add_number(line, "index", (int64_t)op->index);
    add_place(line, op);
}

static void add_placed_tensor(struct text *line, const char *field,
                              const struct described_op *writer)
{
    if (writer->tensor_count == 0) {
        return;
    }
    const struct tensor_summary *tensor = &writer->tensors[0];
    text_add(line, ",\"%s\":{\"elements\":%" PRIu64, field, tensor->element_count);
    record_add_string(line, "dtype", float_format_of(tensor->dtype)->name);
    if (tensor->shape.is_known) {
        add_numbers(line, "shape", tensor->shape.sizes, tensor->shape.rank);
    }
    record_add_number(line, "nan", (int64_t)tensor->nan_count);
    record_add_number(line, "inf", (int64_t)tensor->inf_count);
    record_add_string(line, "op", writer->name);
    add_indexed_place(line, writer);
    text_add(line, "}");
}

static void add_placement(struct text *line, const struct described_placement *placement)
{
    text_add(line, ",\"placement\":{\"omitted_ops\":%" PRIu64, placement->omitted_ops);
    record_add_string(line, "block", placement->block);
    record_add_string(line, "within", placement->within);
    add_placed_tensor(line, "last_clean", &placement->last_clean);
    add_placed_tensor(line, "first_bad", &placement->first_bad);
    add_ops(line, "ops", placement->ops, placement->op_count, add_indexed_place);
    text_add(line, "}");
}

static void add_history(struct text *line, const struct described_finding *described)
{
    const struct finding *finding = described->finding;
    if (finding->element.is_known) {
        add_element(line, described);
    }
    if (finding->origin_key != 0) {
        record_add_hexadecimal(line, "origin_key", finding->origin_key);
        record_add_round(line, "arrival", finding->arrival);
        record_add_number(line, "device", finding->device);
    }
    if (finding->harm != NULL) {
        record_add_string(line, "harm", finding->harm);
    }
    if (finding->excuse != NULL) {
        record_add_string(line, "excuse", finding->excuse);
    }
    add_terms(line, described);
    if (described->knows_last_clean_step) {
        record_add_number(line, "last_clean_step", described->last_clean_step);
    }
    if (finding->evidence.topic == TOPIC_SPIKE) {
        add_spike(line, &finding->evidence.spike);
    }
    if (finding->share != 0) {
        record_add_real(line, "share", finding->share);
    }
    if (described->placement.op_count > 0) {
        add_placement(line, &described->placement);
    }
    add_ops(line, path_name_of(finding), described->hops, described->hop_count, add_place);
    record_add_number(line, "omitted_hops", (int64_t)finding->path.omitted_hops);
    add_ops(line, "frames", described->frames, described->frame_count, add_op);
}

/* The frames are most of a record. Inside a string, their field's quotes would be escaped. */
static char *copy_without_frames(const char *record)
{
    const char *frames = strstr(record, ",\"frames\":[");
    size_t length = frames != NULL ? (size_t)(frames - record) : strlen(record);
    char *copy = heap_allocate(length + 1);
    memcpy(copy, record, length);
    copy[length] = '\0';
    return copy;
}

char *log_finding(const struct described_finding *described, uint64_t id, int rank,
                  enum log_class class)
{
    const struct finding *finding = described->finding;
    struct scope scope = scope_of_finding(finding);
    struct text line = record_begin("finding");
    size_t fields_start = line.length + strlen(",");
    record_add_number(&line, "id", (int64_t)id);
    record_add_string(&line, "check", finding->check);
    record_add_string(&line, "kind", finding->kind);
    record_add_string(&line, "severity", severity_name(finding->severity));
    record_add_number(&line, "rank", rank);
    if (described->knows_step) {
        record_add_number(&line, "step", described->step);
    }
    if (finding->follows != NULL) {
        record_add_string(&line, "follows", finding->follows);
    }
    if (finding->fault != 0) {
        record_add_hexadecimal(&line, "fault", finding->fault);
    }
    record_add_scope(&line, &scope);
    record_add_number(&line, "count", 1);
    record_add_string(&line, "message", finding->message);
    record_add_string(&line, "buffer", finding->buffer);
    add_stack(&line, "buffer_stack", finding->buffer_site);
    record_add_string(&line, "advice", finding->advice);
    add_accesses(&line, finding);
    if (finding->last_waited_for[0] != '\0') {
        record_add_string(&line, "last_waited_for", finding->last_waited_for);
    }
    if (!is_order_finding(finding)) {
        add_history(&line, described);
    }
    char *fields = copy_without_frames(line.bytes + fields_start);
    if (!record_end_as(&line, class)) {
        heap_free(fields);
        return NULL;
    }
    return fields;
}
