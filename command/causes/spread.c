#include "command/causes/spread.h"

#include "command/ranks/draft.h"

/* The layers of a model share an origin's key, and so do its steps. */
static bool tells_of_birth(const struct entry *entry, const struct source *source)
{
    const json_t *record = entry->record;
    return entry->process == source->member->process && has_field(record, "frames") &&
           field_is(record, "origin_key", string_field(source->run, "origin_key")) &&
           field_is(record, "module", string_field(source->run, "module")) &&
           number_field(record, "step") == number_field(source->run, "step");
}

static void take_over_own_findings(struct draft *draft, const struct folder *folder,
                                   const struct source *source)
{
    for (size_t i = 0; i < folder->entries.count; i++) {
        struct entry *own = folder->entries.items[i];
        if (tells_of_birth(own, source)) {
            json_object_set(draft->record, "element", json_object_get(own->record, "element"));
            json_object_set(draft->record, "frames", json_object_get(own->record, "frames"));
            json_object_set(draft->record, "placement", json_object_get(own->record, "placement"));
            own->is_withdrawn |= field_is(own->record, "kind", "harmless");
        }
    }
}

/* A log from an earlier release has no figures. */
static void add_birth(struct draft *draft, json_t *run)
{
    static const char *const SCOPE[] = {"phase", "module", "class", "node", "operator", "region"};
    struct text detail = TEXT_OF_SIZE(FINDING_TEXT_SIZE);
    double input_abs_max = json_number_value(json_object_get(run, "input_abs_max"));
    if (has_field(run, "dtype")) {
        text_add(&detail, "%lld inf and %lld NaN", (long long)number_field(run, "inf"),
                 (long long)number_field(run, "nan"));
    }
    if (input_abs_max > 0) {
        text_add(&detail, " from inputs of abs max %.4g", input_abs_max);
    }
    json_t *stack = json_object_get(run, "stack");
    json_t *born = json_pack("{s:s,s:s,s:s,s:s,s:o}", "role", "born", "op", string_field(run, "op"),
                             "stream", string_field(run, "stream"), "detail", detail.bytes, "stack",
                             stack != NULL ? json_incref(stack) : json_array());
    for (size_t i = 0; i < COUNT_OF(SCOPE); i++) {
        json_object_set(born, SCOPE[i], json_object_get(run, SCOPE[i]));
        json_object_set(draft->record, SCOPE[i], json_object_get(run, SCOPE[i]));
    }
    json_array_append_new(json_object_get(draft->record, "accesses"), born);
    json_object_set(draft->record, "origin_kind", json_object_get(run, "kind"));
    json_object_set(draft->record, "fault", json_object_get(run, "fault"));
    if (number_field(run, "step") != 0) {
        json_object_set(draft->record, "step", json_object_get(run, "step"));
    }
}

static void add_words(struct draft *draft, const json_t *run)
{
    bool is_guess = field_is(run, "kind", "first-seen");
    bool is_overflow = field_is(run, "kind", "overflow") && has_field(run, "dtype");
    if (is_overflow) {
        text_add(&draft->message, "%s overflow in", string_field(run, "dtype"));
    } else {
        text_add(&draft->message, "%s %s", string_field(run, "value"),
                 is_guess ? "first seen at" : "from");
    }
    text_add(&draft->message, " %s did harm on other ranks", string_field(run, "op"));
    text_add(&draft->advice, "This rank sent it. ");
    if (is_guess) {
        text_add(&draft->advice, "The work before was not scanned, so the op is a guess: repeat "
                                 "that step with GUARD_MODE=full.");
    } else if (is_overflow && field_is(run, "dtype", float_format_of(DTYPE_F16)->name)) {
        text_add(&draft->advice,
                 "fp16 ends at %.5g. Unless this op divides by zero, run it in bf16 or fp32, or "
                 "scale its inputs down.",
                 float_limit(DTYPE_F16));
    } else {
        text_add(&draft->advice, "Its origin is of the kind '%s'.", string_field(run, "kind"));
    }
}

struct entry *tell_of_spread(struct folder *folder, const struct source *source,
                             enum severity severity)
{
    struct member *sender = source->member;
    struct arrival round = source->round;
    bool is_transfer = round.peer != NO_PEER;
    struct draft draft;
    draft_begin(&draft, "spread", severity, json_pack("[i]", sender->process->rank));
    add_words(&draft, source->run);
    add_birth(&draft, source->run);
    take_over_own_findings(&draft, folder, source);
    draft_set_round(&draft, sender->joined, is_transfer, round.sequence, round.sequence);
    draft_add_call(&draft, "sent", &(member_array){&sender, 1, 1},
                   is_transfer ? transfer_of(sender, round.member->rank, ROUND_SEND, round.sequence)
                               : collective_of(sender, round.sequence),
                   NULL);
    return draft_publish(&draft, folder, sender->process, (int)number_field(source->run, "device"));
}
