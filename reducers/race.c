#include "reducers/race.h"

#include <inttypes.h>
#include <string.h>

#include "common/finding.h"
#include "common/heap.h"
#include "common/table.h"
#include "reducers/memory.h"

static struct table races;

struct wording {
    const char *kind;
    const char *message;
    const char *earlier;
    const char *later;
};

static const struct wording READ_BEFORE_COPY = {
    "read-before-copy", "read of a buffer whose copy has not completed", "copy", "read"};
static const struct wording READ_BEFORE_WRITE = {
    "read-before-write", "read of a buffer that another stream may still be writing", "write",
    "read"};
static const struct wording WRITE_DURING_READ = {
    "write-during-read", "write to a buffer that another stream may still be reading", "read",
    "write"};
static const struct wording WRITE_DURING_WRITE = {
    "write-during-write", "write to a buffer that another stream may still be writing", "write",
    "second write"};
static const struct wording BLOCK_REUSE = {
    "block-reuse", "memory reused while another stream may still be using the freed tensor in it",
    "last use", "reuse"};
static const struct wording ORDERED_BY_QUERY = {
    "ordered-by-query", "two accesses are ordered only because the first was seen to have finished",
    "first access", "second"};

static const struct wording *wording_of(const struct race_side *earlier,
                                        const struct race_side *later, enum ordering ordering)
{
    if (ordering == ORDERED_BY_LUCK) {
        return &ORDERED_BY_QUERY;
    }
    if (earlier->block_serial != later->block_serial && earlier->block_serial != 0 &&
        later->block_serial != 0) {
        return &BLOCK_REUSE;
    }
    if (!(earlier->access.direction & WRITES)) {
        return &WRITE_DURING_READ;
    }
    if (!(later->access.direction & READS)) {
        return &WRITE_DURING_WRITE;
    }
    return earlier->is_copy ? &READ_BEFORE_COPY : &READ_BEFORE_WRITE;
}

static uint64_t hash_side(uint64_t hash, const struct race_side *side)
{
    hash = hash_mix(hash, finding_scope_key(&side->label.scope));
    return hash_mix(hash_string(hash, side->label.name), side->label.site->digest);
}

static struct finding_access *add_side(struct finding *finding, const struct race_side *side)
{
    static const char *const ROLES[] = {
        [READS] = "read", [WRITES] = "written", [UPDATES] = "updated"};
    struct finding_access *access = &finding->accesses[finding->access_count++];
    access->role = ROLES[side->access.direction];
    access->op = side->label.name;
    access->site = side->label.site;
    access->scope = side->label.scope;
    struct text stream = TEXT_IN(access->stream);
    stream_describe(side->label.stream, &stream);
    return access;
}

static void describe_buffer(struct finding *finding, struct range shared)
{
    struct text text = TEXT_IN(finding->buffer);
    const struct buffer *buffer = memory_buffer_at(shared.start);
    if (buffer == NULL) {
        text_add(&text, "%" PRIu64 " bytes at %#" PRIx64, shared.end - shared.start, shared.start);
        return;
    }
    struct range whole = buffer_range(buffer);
    if (!range_contains(shared, whole)) {
        text_add(&text, "bytes %" PRIu64 " to %" PRIu64 " of ", shared.start - whole.start,
                 shared.end - whole.start);
    }
    buffer_describe(buffer, &text);
    finding->buffer_site = buffer->site;
}

/* `relay` is a third stream that the later one waits for: NCCL's own is out of the job's reach. */
static void advise(struct finding *finding, const struct wording *wording, const char *relay,
                   bool is_guess)
{
    const char *earlier = finding->accesses[0].stream;
    const char *later = finding->accesses[1].stream;
    struct text advice = TEXT_IN(finding->advice);
    if (wording == &ORDERED_BY_QUERY) {
        text_add(&advice, "That is fine if the job waits for that on purpose. If not, make ");
    } else {
        text_add(&advice, "Nothing orders the %s before the %s. ", wording->earlier,
                 wording->later);
        if (wording == &BLOCK_REUSE) {
            text_add(&advice, "Call record_stream with %s on the first tensor, or make ", earlier);
        } else {
            text_add(&advice, "Make ");
        }
    }
    text_add(&advice, "%s", later);
    if (relay[0] != '\0' && strcmp(relay, earlier) != 0) {
        text_add(&advice, " (or %s, ahead of it)", relay);
    }
    text_add(&advice, " wait for %s after the %s.", earlier, wording->earlier);
    if (is_guess) {
        text_add(&advice,
                 " This is a guess: what a kernel touches was inferred from its parameters.");
    }
}

const struct race *race_report(const struct race_side *earlier, const struct race_side *later,
                               const struct stream *later_stream, enum ordering ordering)
{
    const struct wording *wording = wording_of(earlier, later, ordering);
    bool is_guess =
        earlier->access.certainty != CERTAINTY_EXACT || later->access.certainty != CERTAINTY_EXACT;
    uint64_t key = hash_side(hash_side(hash_string(is_guess, wording->kind), earlier), later);
    struct finding *finding = finding_open(key);
    if (finding == NULL) {
        return table_get(&races, key);
    }
    finding->check = "order";
    finding->kind = wording->kind;
    finding->step = later->label.step;
    finding->severity = is_guess ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (ordering == ORDERED_BY_LUCK) {
        finding->severity = SEVERITY_NOTE;
    }
    struct text message = TEXT_IN(finding->message);
    text_add(&message, "%s%s", is_guess ? "possibly: " : "", wording->message);
    describe_buffer(finding, range_intersection(view_range(&earlier->access.view),
                                                view_range(&later->access.view)));
    add_side(finding, earlier);
    struct text detail = TEXT_IN(add_side(finding, later)->detail);
    char relay[STREAM_NAME_SIZE];
    struct text relay_text = TEXT_IN(relay);
    if (later_stream->has_waited) {
        stream_describe(later_stream->last_waited_for, &relay_text);
        text_add(&detail, "which last waited for %s", relay);
    }
    advise(finding, wording, relay, is_guess);
    finding_publish(finding);

    struct race *race = table_get(&races, key);
    if (race == NULL) {
        race = HEAP_NEW(struct race);
        *race = (struct race){wording->kind, !is_guess, earlier->label, later->label};
        table_put(&races, key, race);
    }
    return race;
}
