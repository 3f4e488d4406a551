#include "command/ranks/draft.h"

#include <inttypes.h>

enum {
    TIGHT_PERCENT = 90,
    PERCENT = 100
};

/* A text that was cut may end inside a character. */
static json_t *string_of(const struct text *text)
{
    json_t *string = NULL;
    for (size_t length = text->length; string == NULL; length--) {
        string = json_stringn(text->bytes, length);
    }
    return string;
}

void draft_begin(struct draft *draft, const char *kind, enum severity severity, json_t *ranks)
{
    draft->message = TEXT_IN(draft->storage[0]);
    draft->where = TEXT_IN(draft->storage[1]);
    draft->advice = TEXT_IN(draft->storage[2]);
    draft->record =
        json_pack("{s:s,s:s,s:s,s:i,s:o,s:[],s:[],s:n,s:n,s:n,s:n,s:n}", "check", "collective",
                  "kind", kind, "severity", severity_name(severity), "count", 1, "ranks", ranks,
                  "accesses", "buffer_stack", "phase", "module", "class", "node", "region");
}

void draft_set_round(struct draft *draft, const struct joined_communicator *joined,
                     bool is_transfer, uint64_t sequence, uint64_t last)
{
    json_object_set_new(draft->record, "communicator", json_sprintf("%016" PRIx64, joined->id));
    json_object_set_new(draft->record, "sequence", json_integer((json_int_t)sequence));
    if (last != sequence) {
        json_object_set_new(draft->record, "last_sequence", json_integer((json_int_t)last));
        text_add(&draft->where, "collectives %" PRIu64 " to %" PRIu64, sequence, last);
    } else {
        text_add(&draft->where, "%s %" PRIu64, is_transfer ? "transfer" : "collective", sequence);
    }
    json_t *ranks = rank_list_of(&joined->members);
    text_add(&draft->where, " of communicator %016" PRIx64 ", which has ", joined->id);
    text_add_ranks(&draft->where, ranks);
    if (joined->members.count < (size_t)joined->size) {
        text_add(&draft->where, " and %zu with no log", joined->size - joined->members.count);
    }
    json_decref(ranks);
}

static json_t *add_access(struct draft *draft, const char *role, const char *op,
                          const struct text *detail, json_t *stack)
{
    json_t *access = json_pack("{s:s,s:s,s:s,s:o,s:o}", "role", role, "op", op, "stream", "",
                               "detail", string_of(detail), "stack", stack);
    json_array_append_new(json_object_get(draft->record, "accesses"), access);
    return access;
}

static void set_step_once(struct draft *draft, int64_t step)
{
    if (step != 0 && !has_field(draft->record, "step")) {
        json_object_set_new(draft->record, "step", json_integer(step));
    }
}

static void add_arguments(struct text *detail, const struct row *row,
                          const struct joined_communicator *joined)
{
    const json_t *call = row->call->record;
    text_add(detail, "%" PRIu64 " %s", row->count, string_field(call, "dtype"));
    if (string_field(call, "reduction")[0] != '\0') {
        text_add(detail, ", %s", string_field(call, "reduction"));
    }
    if (row->root != NO_PEER) {
        text_add(detail, ", %s %d", is_transfer(row->call->kind) ? "peer" : "root", row->root);
    }
    /* A subgroup numbers its ranks in its own way. */
    const struct member *root = member_of_rank(joined, row->root);
    if (root != NULL && root->process->rank != row->root) {
        text_add(detail, " (rank %d)", root->process->rank);
    }
    text_add(detail, ", ");
}

json_t *draft_add_call(struct draft *draft, const char *role, const member_array *members,
                       const struct row *row, const char *remark)
{
    struct text detail = TEXT_OF_SIZE(FINDING_TEXT_SIZE);
    json_t *ranks = rank_list_of(members);
    json_t *call = row != NULL ? row->call->record : NULL;
    if (row != NULL) {
        add_arguments(&detail, row, members->items[0]->joined);
    }
    text_add(&detail, "on ");
    text_add_ranks(&detail, ranks);
    text_add(&detail, "%s", remark != NULL ? remark : "");
    json_t *stack = json_object_get(call, "stack");
    json_t *access = add_access(draft, role, row != NULL ? string_field(call, "op") : "NCCL",
                                &detail, stack != NULL ? json_incref(stack) : json_array());
    json_object_set_new(access, "ranks", ranks);
    if (row != NULL) {
        json_object_set_new(access, "elements", json_integer((json_int_t)row->count));
        json_object_set(access, "dtype", json_object_get(call, "dtype"));
        json_object_set(access, "reduction", json_object_get(call, "reduction"));
        json_object_set_new(access, "root",
                            row->root != NO_PEER ? json_integer(row->root) : json_null());
        set_step_once(draft, row->step);
    }
    return access;
}

void draft_add_last_op(struct draft *draft, const struct process *process)
{
    const json_t *pulse = json_object_get(process->record, "last_seen");
    const char *line = string_field(pulse, "line");
    if (string_field(pulse, "op")[0] == '\0') {
        return;
    }
    struct text detail = TEXT_OF_SIZE(FINDING_TEXT_SIZE);
    text_add(&detail, "on rank %d", process->rank);
    if (last_seen(process, "step") != 0) {
        text_add(&detail, ", in step %" PRId64, last_seen(process, "step"));
    }
    add_access(draft, "last op", string_field(pulse, "op"), &detail,
               line[0] != '\0' ? json_pack("[s]", line) : json_array());
    set_step_once(draft, last_seen(process, "step"));
}

static void add_size(struct text *text, double bytes)
{
    if (bytes >= GIBIBYTE) {
        text_add(text, "%.1f GiB", bytes / GIBIBYTE);
    } else if (bytes >= MEBIBYTE) {
        text_add(text, "%.0f MiB", bytes / MEBIBYTE);
    } else {
        text_add(text, "%.0f KiB", bytes / KIBIBYTE);
    }
}

static json_int_t device_capacity(const json_t *process)
{
    const json_t *gpus = json_object_get(process, "gpus");
    uint64_t capacity = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        capacity += (uint64_t)number_field(json_array_get(gpus, i), "memory");
    }
    return (json_int_t)capacity;
}

void text_add_memory(struct text *text, const json_t *process)
{
    const json_t *pulse = json_object_get(process, "last_seen");
    bool is_cgroup = field_is(pulse, "limit_of", "cgroup");
    add_size(text, (double)number_field(pulse, "resident"));
    text_add(text, " of host memory, with its %s at ", is_cgroup ? "cgroup" : "machine");
    add_size(text, (double)number_field(pulse, "host_used"));
    text_add(text, " of ");
    add_size(text, (double)number_field(pulse, "host_limit"));
    text_add(text, ", and at least ");
    add_size(text, (double)number_field(pulse, "device_used"));
    text_add(text, " of ");
    add_size(text, (double)device_capacity(process));
    text_add(text, " of device memory");
}

void draft_add_memory(struct draft *draft, const struct process *process)
{
    static const char *const FIELDS[] = {"resident", "host_used", "host_limit", "limit_of",
                                         "device_used"};
    const json_t *pulse = json_object_get(process->record, "last_seen");
    if (!json_is_object(pulse)) {
        return;
    }
    json_t *memory = json_pack("{s:I}", "device_limit", device_capacity(process->record));
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        json_object_set(memory, FIELDS[i], json_object_get(pulse, FIELDS[i]));
    }
    json_object_set_new(draft->record, "memory", memory);
    text_add(&draft->advice, "Rank %d last held ", process->rank);
    text_add_memory(&draft->advice, process->record);
    text_add(&draft->advice, ". ");
}

bool is_short_of_memory(const struct process *process)
{
    int64_t limit = last_seen(process, "host_limit");
    return limit > 0 && last_seen(process, "host_used") >= limit / PERCENT * TIGHT_PERCENT;
}

struct entry *draft_publish(struct draft *draft, struct folder *folder, struct process *process,
                            int device)
{
    json_object_set_new(draft->record, "message", string_of(&draft->message));
    json_object_set_new(draft->record, "buffer", string_of(&draft->where));
    json_object_set_new(draft->record, "advice", string_of(&draft->advice));
    if (device >= 0) {
        json_object_set_new(draft->record, "device", json_integer(device));
    }
    struct entry *entry = folder_add_entry(folder, draft->record, process);
    json_decref(draft->record);
    return entry;
}
