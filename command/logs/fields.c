#include "command/logs/fields.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/heap.h"
#include "common/containers/table.h"

#define COPY_FIELD(array, object, field) \
    snprintf(array, sizeof(array), "%s", string_field(object, field))

const char *string_field(const json_t *object, const char *field)
{
    const char *value = json_string_value(json_object_get(object, field));
    return value != NULL ? value : "";
}

json_int_t number_field(const json_t *object, const char *field)
{
    return json_integer_value(json_object_get(object, field));
}

json_int_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

const char *string_at(const json_t *array, size_t index, const char *otherwise)
{
    const char *value = json_string_value(json_array_get(array, index));
    return value != NULL ? value : otherwise;
}

bool has_field(const json_t *object, const char *field)
{
    return json_object_get(object, field) != NULL;
}

bool flag_field(const json_t *object, const char *field)
{
    return json_is_true(json_object_get(object, field));
}

void add_to_field(json_t *object, const char *field, uint64_t amount)
{
    uint64_t sum = (uint64_t)number_field(object, field) + amount;
    json_object_set_new(object, field, json_integer((json_int_t)sum));
}

bool is_folded(const json_t *finding)
{
    return has_field(finding, "echo_of") || has_field(finding, "same_as") ||
           has_field(finding, "folded_under");
}

uint64_t hash_field(uint64_t hash, const json_t *object, const char *field)
{
    return hash_string(hash_mix(hash, 0), string_field(object, field));
}

uint64_t hash_stack(uint64_t hash, const json_t *object)
{
    const json_t *stack = json_object_get(object, "stack");
    for (size_t depth = 0; depth < json_array_size(stack); depth++) {
        hash = hash_string(hash, string_at(stack, depth, ""));
    }
    return hash;
}

bool field_is(const json_t *object, const char *field, const char *value)
{
    return strcmp(string_field(object, field), value) == 0;
}

enum severity severity_of(const json_t *finding)
{
    enum severity severity = 0;
    while (severity < SEVERITY_NOTE && !field_is(finding, "severity", severity_name(severity))) {
        severity++;
    }
    return severity;
}

/* Or NULL. A trace repeats a few names very often, so each is kept once, for good. */
static const char *name_field(const json_t *object, const char *field)
{
    static struct table names;
    const char *value = json_string_value(json_object_get(object, field));
    if (value == NULL) {
        return NULL;
    }
    uint64_t key = hash_string(0, value);
    if (table_get(&names, key) == NULL) {
        table_put(&names, key, heap_copy_string(value));
    }
    return table_get(&names, key);
}

static const struct module *module_from(const json_t *object)
{
    static struct table modules;
    const char *path = name_field(object, "module");
    const char *class_name = name_field(object, "class");
    if (path == NULL && class_name == NULL) {
        return NULL;
    }
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)path), (uintptr_t)class_name);
    struct module *module = table_get(&modules, key);
    if (module == NULL) {
        module = HEAP_NEW(struct module);
        module->path = path;
        module->class_name = class_name;
        table_put(&modules, key, module);
    }
    return module;
}

static struct scope scope_from(const json_t *object)
{
    struct scope scope = {
        .phase = PHASE_COUNT - 1,
        .module = module_from(object),
        .node = name_field(object, "node"),
        .operator_name = name_field(object, "operator"),
        .region.name = name_field(object, "region"),
        .has_forward_site = flag_field(object, "forward_site"),
    };
    while (scope.phase > PHASE_NONE && !field_is(object, "phase", phase_name(scope.phase))) {
        scope.phase--;
    }
    return scope;
}

static void read_numbers(const json_t *array, uint64_t numbers[SHAPE_KEPT_RANK])
{
    for (size_t i = 0; i < SHAPE_KEPT_RANK; i++) {
        numbers[i] = (uint64_t)number_at(array, i);
    }
}

static struct shape shape_from(const json_t *object)
{
    const json_t *sizes = json_object_get(object, "shape");
    struct shape shape = {
        .is_known = json_is_array(sizes) && json_array_size(sizes) <= SHAPE_KEPT_RANK,
        .rank = (uint32_t)min_u64(json_array_size(sizes), SHAPE_KEPT_RANK),
    };
    read_numbers(sizes, shape.sizes);
    return shape;
}

static struct tensor_summary tensor_from(const json_t *object)
{
    struct tensor_summary tensor = {
        .dtype = DTYPE_F8_E5M2,
        .element_count = (uint64_t)number_field(object, "elements"),
        .shape = shape_from(object),
        .has_finite = json_is_number(json_object_get(object, "abs_max")),
        .abs_min = json_number_value(json_object_get(object, "abs_min")),
        .abs_max = json_number_value(json_object_get(object, "abs_max")),
        .nan_count = (uint64_t)number_field(object, "nan"),
        .inf_count = (uint64_t)number_field(object, "inf"),
        .checksum = strtoull(string_field(object, "checksum"), NULL, HEXADECIMAL),
    };
    while (tensor.role < ROLE_OUTPUT && !field_is(object, "role", role_name(tensor.role))) {
        tensor.role++;
    }
    while (tensor.extent < EXTENT_UNSCANNED &&
           !field_is(object, "extent", extent_name(tensor.extent))) {
        tensor.extent++;
    }
    while (dtype_is_float(tensor.dtype) &&
           !field_is(object, "dtype", float_format_of(tensor.dtype)->name)) {
        tensor.dtype--;
    }
    return tensor;
}

struct described_op op_from(const json_t *record)
{
    const json_t *tensors = json_object_get(record, "tensors");
    const char *name = name_field(record, "op");
    struct described_op op = {
        .index = (uint64_t)number_field(record, "index"),
        .step = (uint32_t)number_field(record, "step"),
        .name = name != NULL ? name : "?",
        .line = name_field(record, "line"),
        .scope = scope_from(record),
        .tensor_count = json_array_size(tensors),
        .omitted_tensors = (uint64_t)number_field(record, "omitted_tensors"),
    };
    COPY_FIELD(op.stream, record, "stream");
    op.tensors = heap_allocate(op.tensor_count * sizeof(*op.tensors));
    for (size_t i = 0; i < op.tensor_count; i++) {
        op.tensors[i] = tensor_from(json_array_get(tensors, i));
    }
    return op;
}

static const struct site *site_from(const json_t *stack)
{
    struct frame frames[SITE_MAX_DEPTH];
    size_t depth = min_u64(json_array_size(stack), SITE_MAX_DEPTH);
    for (size_t i = 0; i < depth; i++) {
        frames[i] = (struct frame){.text = string_at(stack, i, "?")};
    }
    return site_create(frames, depth);
}

static void read_accesses(const json_t *accesses, struct finding *finding)
{
    finding->access_count = min_u64(json_array_size(accesses), FINDING_MAX_ACCESSES);
    for (size_t i = 0; i < finding->access_count; i++) {
        const json_t *from = json_array_get(accesses, i);
        struct finding_access *access = &finding->accesses[i];
        access->role = string_field(from, "role");
        access->op = string_field(from, "op");
        access->site = site_from(json_object_get(from, "stack"));
        access->scope = scope_from(from);
        COPY_FIELD(access->stream, from, "stream");
        COPY_FIELD(access->detail, from, "detail");
    }
}

static void read_ops(const json_t *array, struct described_op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ops[i] = op_from(json_array_get(array, i));
    }
}

static struct index_list indices_from(const json_t *record, const char *field, const char *more)
{
    const json_t *array = json_object_get(record, field);
    struct index_list list = {.count = min_u64(json_array_size(array), LISTED_INDICES),
                              .may_have_more = flag_field(record, more)};
    for (size_t i = 0; i < list.count; i++) {
        list.items[i] = (uint64_t)number_at(array, i);
    }
    return list;
}

static struct finding_terms terms_from(const json_t *record)
{
    double seconds = json_number_value(json_object_get(record, "time"));
    return (struct finding_terms){
        .samples = indices_from(record, "samples", "more_samples"),
        .tokens = indices_from(record, "tokens", "more_tokens"),
        .assumes_batch_first = flag_field(record, "assumes_batch_first"),
        .micro_batch = (uint32_t)number_field(record, "micro_batch"),
        .parameter = name_field(record, "parameter"),
        .rows = indices_from(record, "rows", "more_rows"),
        .time_ms =
            seconds > 0 && seconds < UINT32_MAX ? (int64_t)seconds * MILLISECONDS_PER_SECOND : 0,
    };
}

static struct described_op placed_tensor_from(const json_t *record)
{
    if (!json_is_object(record)) {
        return (struct described_op){0};
    }
    struct described_op writer = op_from(record);
    struct tensor_summary tensor = tensor_from(record);
    heap_free(writer.tensors);
    writer.tensors = heap_copy(&tensor, sizeof(tensor));
    writer.tensor_count = 1;
    return writer;
}

static struct described_placement placement_from(const json_t *record)
{
    const json_t *ops = json_object_get(record, "ops");
    struct described_placement placement = {
        .block = name_field(record, "block"),
        .within = name_field(record, "within"),
        .last_clean = placed_tensor_from(json_object_get(record, "last_clean")),
        .first_bad = placed_tensor_from(json_object_get(record, "first_bad")),
        .ops = heap_allocate(json_array_size(ops) * sizeof(*placement.ops)),
        .op_count = json_array_size(ops),
        .omitted_ops = (uint64_t)number_field(record, "omitted_ops"),
    };
    read_ops(ops, placement.ops, placement.op_count);
    return placement;
}

struct described_finding finding_from(const json_t *record, struct finding *finding)
{
    const json_t *element = json_object_get(record, "element");
    const json_t *frames = json_object_get(record, "frames");
    *finding = (struct finding){
        .check = string_field(record, "check"),
        .kind = string_field(record, "kind"),
        .severity = severity_of(record),
        .buffer_site = site_from(json_object_get(record, "buffer_stack")),
        .element = {json_is_object(element), (uint64_t)number_field(element, "offset"),
                    shape_from(element)},
        .path.omitted_hops = (uint64_t)number_field(record, "omitted_hops"),
        .terms = terms_from(record),
    };
    const json_t *path = json_object_get(record, path_name_of(finding));
    COPY_FIELD(finding->message, record, "message");
    COPY_FIELD(finding->buffer, record, "buffer");
    COPY_FIELD(finding->advice, record, "advice");
    read_accesses(json_object_get(record, "accesses"), finding);

    struct described_finding described = {
        .finding = finding,
        .knows_step = json_is_integer(json_object_get(record, "step")),
        .step = (uint32_t)number_field(record, "step"),
        .knows_last_clean_step = json_is_integer(json_object_get(record, "last_clean_step")),
        .last_clean_step = (uint32_t)number_field(record, "last_clean_step"),
        .hop_count = min_u64(json_array_size(path), FINDING_MAX_HOPS),
        .frames = heap_allocate(json_array_size(frames) * sizeof(*described.frames)),
        .frame_count = json_array_size(frames),
        .placement = placement_from(json_object_get(record, "placement")),
    };
    COPY_FIELD(described.source, record, "source");
    COPY_FIELD(described.source_in_script, record, "source_in_script");
    read_numbers(json_object_get(element, "index"), described.element_index);
    read_ops(path, described.hops, described.hop_count);
    read_ops(frames, described.frames, described.frame_count);
    return described;
}

void read_finding_free(struct described_finding *described)
{
    const struct finding *finding = described->finding;
    heap_free((void *)finding->buffer_site);
    for (size_t i = 0; i < finding->access_count; i++) {
        heap_free((void *)finding->accesses[i].site);
    }
    described_finding_free(described);
}

bool lacks_ending(const json_t *process)
{
    return !json_is_integer(json_object_get(process, "exit_status")) &&
           !flag_field(process, "finished") && !flag_field(process, "exec");
}

bool has_cut_log(const json_t *process)
{
    return flag_field(process, "cut_short");
}
